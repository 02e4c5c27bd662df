"""The HTML export, in a real browser. GCWHY_SCREENSHOTS names a directory for pictures of it."""

import os
import re
from pathlib import Path

import pytest

from support.browser import chromium
from support.gcwhy import DATABASE, change_database, gcwhy, query, record, report, scalar
from support.processes import Process, wait_until

PAGE = "page.html"


@pytest.fixture(scope="module")
def browser(tool):
    with chromium(tool("chromium"), tool("chromedriver")) as session:
        yield session


class Page:
    def __init__(self, browser):
        self.browser = browser
        browser.get(Path(PAGE).resolve().as_uri())
        wait_until(lambda: browser.execute_script("return document.readyState") == "complete")

    def find(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
            selector)

    def data(self, section):
        return self.browser.execute_script(
            f"return JSON.parse(document.querySelector('#{section} script').textContent)")

    @property
    def sections(self):
        return [each.get_attribute("id") for each in self.find("section")]

    def box(self, section, name):
        return self.find(f"#{section} g")[self.texts(f"#{section} g").index(name)]

    def save_screenshot(self, name):
        size = self.browser.get_window_size()
        height = self.browser.execute_script("return document.documentElement.scrollHeight")
        self.browser.set_window_size(size["width"], height + size["height"] // 4)
        self.browser.save_screenshot(str(Path(os.environ["GCWHY_SCREENSHOTS"], f"{name}.png")))
        self.browser.set_window_size(**size)


@pytest.fixture
def export(browser, request):
    """Opens a source's page. It must load nothing, raise nothing, and fit the window."""
    pages = []

    def open_page(*arguments, **options):
        gcwhy("export", *arguments, "-o", PAGE, **options)
        pages.append(Page(browser))
        return pages[-1]

    yield open_page
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    if pages and os.environ.get("GCWHY_SCREENSHOTS"):
        pages[-1].save_screenshot(request.node.name)


def test_every_part_has_the_databases_totals(subject, export):
    subject.record()
    page = export(DATABASE, "--limit=0")
    assert page.sections == ["findings", "stacks", "timeline", "pauses", "sites", "allocations",
                             "heap", "counters"]
    totals = {"stacks": "SELECT sum(duration_ns) FROM pauses",
              "allocations": "SELECT sum(bytes) FROM allocation_sites",
              "heap": "SELECT sum(size + external_size) FROM heap_by_type"}
    for section in "stacks", "allocations", "heap":
        nodes = page.data(section)["nodes"]
        assert nodes[0][2] == sum(total for parent, _, total in nodes if parent == 0) == \
            scalar(totals[section])
        assert len(page.find(f"#{section} rect")) > 1

    _, counts, times, longest, _ = zip(*page.data("timeline")["pauses"])
    assert (sum(counts), sum(times), max(longest)) == tuple(
        query("SELECT count(*), sum(duration_ns), max(duration_ns) FROM pauses")[0].values())
    assert len(page.find("#timeline path.line")) == 2
    assert sum(map(int, page.texts("#pauses td:nth-child(3):has(~ .bar)"))) == sum(counts)
    collections = scalar("SELECT count(*) FROM collections")
    assert sum(map(int, page.texts("#sites td:first-child"))) == collections

    explanation = report("explain", DATABASE)
    assert f"ran {collections} times" in page.texts("#findings p")[0]
    assert page.texts("#findings > p") == explanation["summary"]
    assert page.texts("#findings li > h3") == [row["diagnosis"] for row in explanation["findings"]]


def test_it_leaves_out_what_the_source_lacks(debian, export):
    with Process(debian.program("leaks"), "table") as process:
        page = export(process.core())
    assert page.sections == ["findings", "heap", "counters"]
    assert "no history" in page.texts("#findings aside")[-1]
    record(debian.program("culprits"))
    assert export(DATABASE).sections == ["findings", "stacks", "timeline", "pauses", "sites",
                                         "counters"]
    page = export(DATABASE, "--longer-than=1m")
    assert page.sections == ["findings", "sites", "counters"]
    assert not re.search(r"did not run|\b-", " ".join(page.texts("#findings > p")))


def test_warnings_and_lower_bounds_are_on_the_page(debian, export):
    record(debian.program("forks"))
    change_database("UPDATE processes SET times_are_lower_bounds = 1, unseen_collections = 3")
    page = export(DATABASE, status=3)
    assert "too low" in page.texts("[role=alert] p")[0]
    assert re.search("ran at least.* for at least", page.texts("#findings p")[0])
    assert page.texts("#stacks .readout")[0].startswith("all: >=")
    assert len(page.find("#timeline path.heap")) == scalar("SELECT count(*) FROM processes") > 1


def test_the_largest_heap_and_everyones_counters(debian_ruby, export):
    script = "fork { LEAK = Array.new(100_000) { 'x' * 200 } }; Process.wait"
    gcwhy("record", "--heap", "--", *debian_ruby.evaluate(script))
    page = export(DATABASE)
    assert "kept alive by `LEAK`" in page.texts("#findings h3")[0]
    assert page.texts("#counters td").count("minor_gc_count") == 2
    child = scalar("SELECT pid FROM processes WHERE id = 2")
    assert f"is that of {child}. --process" in report("top", DATABASE)["notes"][0]


def test_a_click_zooms_and_pointing_reads(debian, export):
    record(debian.program("report"))
    # Measured times would decide which boxes are wide enough for their names.
    change_database("UPDATE stack_totals SET pause_ns = 0")
    for place in "report.ml:34", "report.ml:28":
        change_database("""
            UPDATE stack_totals SET pause_ns = 1000000 WHERE id = (
                SELECT min(id) FROM stack_totals JOIN stack_frames USING (stack_id)
                WHERE pauses > 0 AND file || ':' || line GLOB '*' || ?)""", place)
    page = export(DATABASE)
    whole = page.box("stacks", "all").rect["width"]
    [name] = [name for name in page.texts("#stacks g") if "report.ml:38" in name]
    assert page.box("stacks", name).rect["width"] < 0.9 * whole
    page.box("stacks", name).click()
    assert page.box("stacks", name).rect["width"] == whole
    assert page.texts("#stacks .readout")[0].startswith(f"{name}: ")
    page.box("stacks", "all").click()
    assert page.box("stacks", name).rect["width"] < 0.9 * whole
    page.find("#timeline svg")[0].click()
    assert re.match(r"At \d\.\d+ s: .*\nheap up to \d", page.texts("#timeline .readout")[0])


def test_names_stay_text(debian_ruby, export):
    name = "</script><b>"
    script = """
        $kept = "x" * 20_000_000
        eval("def work = 30.times { GC.start }", binding, "<!--<script>&amp;.rb")
        work"""
    gcwhy("record", "--heap", "--", debian_ruby.executable, "--disable-gems", "-e", script, name)
    change_database("UPDATE stack_frames SET function = ? WHERE function LIKE '%work'", name)
    change_database("UPDATE holders SET name = ? WHERE name = '$kept'", name)
    page = export(DATABASE)
    site = f"{name} (<!--<script>&amp;.rb:1)"
    assert site in page.texts("#stacks g")
    assert any(name in text for text in page.texts("#findings h3"))
    for place in "#sites td", "#pauses td", "#pauses li":
        assert any(text.startswith(site) for text in page.texts(place))
    assert any(name in text for text in page.texts("#heap g"))
    page.find("#timeline svg")[0].click()
    assert all(re.match(r"[\d<]", text) or text.strip() in ("Pauses", "Memory") or text[-1] == ":"
               for text in page.texts("b"))
    assert len(page.find("script")) == len(page.find("figure")) + 1


@pytest.mark.unsanitized
def test_a_million_pauses_of_many_stacks_stay_small(debian, export):
    record(debian.program("culprits"))
    for table in "pause_events", "stack_totals", "stack_frames", "stacks":
        change_database(f"DELETE FROM {table}")
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) "
    change_database("UPDATE processes SET recorded_ns = 3600 * 1000000000")
    change_database(numbers + "INSERT INTO stacks SELECT i, 1 FROM n", 20_000)
    change_database(numbers + """INSERT INTO stack_frames
        SELECT id, i - 1, printf('%.200c%d', '<', id >> (i - 1) * 2), 'a.ml', i, 0
        FROM stacks, n""", 8)
    change_database(numbers + """
        INSERT INTO pause_events (process_id, phase, start_ns, duration_ns, thread, stack_id)
        SELECT 1, 'minor', started_at + i * 3599000, 1000 + i * 7919 % 100003 * (i % 97), pid,
               1 + i % 20000 FROM processes, n""", 1_000_000)
    change_database("""
        INSERT INTO stack_totals (process_id, stack_id, exact, minor, major, pauses, pause_ns,
                                  max_pause_ns)
        SELECT 1, stack_id, 1, count(*), 0, count(*), sum(duration_ns), max(duration_ns)
        FROM pause_events GROUP BY stack_id""")
    page = export(DATABASE)
    assert os.path.getsize(PAGE) < 5_000_000
    assert len(page.find("*")) < 20_000
    assert sum(count for _, count, *_ in page.data("timeline")["pauses"]) == 1_000_000
    assert page.data("stacks")["nodes"][0][2] == scalar("SELECT sum(duration_ns) FROM pauses")
