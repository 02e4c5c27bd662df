"""The HTML export, in a real browser. GCWHY_SCREENSHOTS names a directory for pictures of it."""

import os
import re
import shutil
from datetime import datetime, timedelta, timezone

import pytest

from support.browser import chromium
from support.gcwhy import (DATABASE, GCWHY, change_database, column, gcwhy, query, record, report,
                           scalar)
from support.page import (ENTER, HOME, RIGHT, TAB, Keyboard, Mouse, Page, duration_text,
                          size_text)
from support.processes import Process
from support.ruby import SOURCES

PAGE = "page.html"
ZONE, ZONE_VARIABLE = timezone(timedelta(hours=5, minutes=30)), {"TZ": "IST-5:30"}


@pytest.fixture(scope="module")
def browser(tool):
    with chromium(tool("chromium"), tool("chromedriver")) as session:
        yield session


@pytest.fixture
def visit(browser, request):
    pages = []

    def open_page():
        pages.append(Page(browser, PAGE))
        return pages[-1]

    yield open_page
    for page in pages[-1:]:
        page.assert_is_sound()
        if os.environ.get("GCWHY_SCREENSHOTS"):
            page.save_screenshot(request.node.name)


@pytest.fixture
def export(visit):
    def export_and_visit(*arguments, **options):
        gcwhy("export", *arguments, "-o", PAGE, **options)
        return visit()

    return export_and_visit


def shared_page(make_database):
    """A fixture that opens a page, whose database is made once and copied to each test."""
    made = {}

    @pytest.fixture
    def fixture(debian_ruby, visit, tmp_path_factory):
        if not made:
            facts = make_database(debian_ruby)
            gcwhy("export", DATABASE, "-o", PAGE, env=ZONE_VARIABLE)
            made.update(facts=facts, directory=shutil.copytree(
                ".", tmp_path_factory.mktemp("page"), dirs_exist_ok=True))
        shutil.copytree(made["directory"], ".", dirs_exist_ok=True)
        page = visit()
        page.facts = made["facts"]
        return page

    return fixture


@shared_page
def shop(ruby):
    shutil.copy(SOURCES / "prefork_shop.rb", "shop.rb")
    gcwhy("record", "--allocations=16K", "--", ruby.executable, "--disable-gems", "shop.rb")


@shared_page
def journal(ruby):
    with Process(GCWHY, "run", "--allocations=16K", "--",
                 *ruby.command("journal", options=["--disable-gems"])) as process:
        first = process.facts
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
        process.advance()
        gcwhy("export", "-p", process.pid, "--append", "-o", DATABASE)
        return first, process.facts


@pytest.fixture(params=[Mouse, Keyboard])
def user_of(request):
    return request.param


def clock_text(nanoseconds):
    second = datetime.fromtimestamp(nanoseconds // 10 ** 9, ZONE)
    return f"{second:%T}.{nanoseconds % 10 ** 9 // 1000:06}"


def selected_range(page):
    """The times since the epoch that the page's clock stands for."""
    start = scalar("SELECT min(started_at) FROM processes") // 10 ** 9 - 1
    ends = []
    for text in page.text("#range").split(" to "):
        time = datetime.strptime(text, "%H:%M:%S.%f")
        time = datetime.combine(datetime.fromtimestamp(start, ZONE), time.time(), ZONE)
        second = int(time.timestamp())
        ends.append((second + 86400 * (second < start)) * 10 ** 9 + time.microsecond * 1000)
    return ends


def time_by_site(condition="true", *parameters):
    rows = query(f"""SELECT printf('%s (%s:%d)', function, file, line) AS site,
                            sum(duration_ns) AS time
                     FROM pauses JOIN stack_sites USING (stack_id)
                     WHERE file NOTNULL AND {condition} GROUP BY site""", *parameters)
    return {row["site"]: row["time"] for row in rows}


def assert_shows_pauses(page, condition="true", *parameters):
    """The graph's total, and each site in shop.rb."""
    total = scalar(f"SELECT sum(duration_ns) FROM pauses WHERE {condition}", *parameters)
    assert page.text("#stacks .zoomed") == f"all: {duration_text(total)}"
    assert {row["site"]: row["pause time"] for row in page.table("#sites")
            if "shop.rb:" in row["site"]} == \
        {site: duration_text(time) for site, time in time_by_site(condition, *parameters).items()
         if "shop.rb:" in site}


def amount_under(pattern, amount, table):
    return scalar(f"""SELECT sum({amount}) FROM {table} WHERE stack_id IN (
                          SELECT stack_id FROM stack_frames WHERE function LIKE ?)""", pattern)


# ---- Investigations ----

@pytest.mark.unsanitized
def test_search_measures_and_zoom(shop, user_of):
    user = user_of(shop)
    user.search("#stacks", "report#REND")
    for measure, amount, table, text in [
            ("allocated", "bytes", "stack_allocations", lambda size: f"~{size_text(size)}"),
            ("live", "live_bytes", "stack_allocations", lambda size: f"~{size_text(size)}"),
            ("time", "pause_ns", "stack_totals", duration_text),
            ("collections", "minor + major", "stack_totals", str)]:
        user.choose_measure(measure)
        part = amount_under("%Report#render", amount, table)
        whole = scalar(f"SELECT sum({amount}) FROM {table}")
        assert shop.text("#stacks .zoomed") == f"all: {text(whole)}"
        assert shop.text("#stacks .matched") == f"Matched: {text(part)}, {part / whole:.1%}"
        assert shop.text("#sites caption").endswith(f": {text(whole)} in all")

    user.inspect_match("#stacks")
    name, figures = shop.text("#tooltip").splitlines()
    assert name.startswith("Warehouse::Report#render (shop.rb:")
    assert shop.evaluate("""(tip => tip.top >= 0 && tip.bottom <= innerHeight)(
        document.getElementById('tooltip').getBoundingClientRect())""")
    assert shop.text("#stacks .back") is None
    user.zoom_to_match("#stacks")
    assert shop.text("#stacks .zoomed") == f"{name}: {figures}"
    widths = shop.each("#stacks :is(g:first-child, .match) rect", "it.width.baseVal.value")
    assert widths[0] == widths[1] and shop.has_focus("#stacks .frames")
    assert shop.text("#stacks .back")
    user.leave_zoom("#stacks")
    assert shop.text("#stacks .zoomed") == f"all: {whole}" and shop.has_focus("#stacks .frames")


@pytest.mark.unsanitized
def test_labels_keep_the_method_and_library_frames_fold(shop, user_of):
    user = user_of(shop)
    user.choose_measure("collections")
    user.search("#stacks", "LongName#parse")
    assert re.fullmatch("….*#parse", shop.texts("#stacks .match")[0])
    user.zoom_to_match("#stacks")
    assert [text for text in shop.texts("#stacks g") if text.startswith("Array#initialize")]
    user.toggle("#fold")
    labels = shop.texts("#stacks g")
    assert not [text for text in labels if "Array#initialize" in text]
    assert [text for text in labels if text.startswith("+ Class#new")]
    assert "LongName#parse (shop.rb:5): 12, " in shop.text("#stacks .zoomed")


@pytest.mark.unsanitized
def test_a_spike_has_its_stack_and_a_range_narrows(shop, user_of):
    user = user_of(shop)
    user.choose_measure("time")
    [longest] = query("SELECT * FROM pauses ORDER BY duration_ns DESC LIMIT 1")
    start = scalar("SELECT min(started_at) FROM processes")
    length = shop.evaluate("data.timeline.buckets * data.timeline.bucketLength")
    user.pick_longest_pause((longest["start_ns"] - start) / length)
    time = clock_text(longest["start_ns"])
    assert shop.text("#pause h3").startswith(
        f"A pause of {duration_text(longest['duration_ns'])} at {time} in ")
    assert time in shop.texts("#pauses td")
    assert [re.sub(r" \(\S+:\d+\)$", "", text) for text in shop.texts("#pause li")] == column(
        "SELECT function FROM stack_frames WHERE stack_id = ? ORDER BY depth", longest["stack_id"])

    middle = scalar("SELECT min(start_ns) FROM pauses WHERE process_id = 2")
    tenth = int(10 * (middle - start) / length)
    first, last = max(tenth - 1, 0), min(tenth + 2, 10)
    user.select_tenths(first, last)
    since, until = selected_range(shop)
    assert (since - start) / length == pytest.approx(first / 10, abs=0.01)
    assert (until - start) / length == pytest.approx(last / 10, abs=0.01)
    in_range = "start_ns >= ? AND start_ns < ?", since, until
    assert_shows_pauses(shop, *in_range)
    assert sum(int(row["collections"]) for row in shop.table("#sites")) == \
        scalar(f"SELECT count(*) FROM collections WHERE {in_range[0]}", since, until)
    assert shop.text("#stacks .limits") is None
    user.choose_measure("allocated")
    assert "whole recording, not the range" in shop.text("#stacks .limits")
    user.choose_measure("time")
    user.clear_range()
    assert_shows_pauses(shop)


@pytest.mark.unsanitized
def test_workers(shop, user_of):
    user = user_of(shop)
    user.choose_measure("time")
    parent, *workers = query("""SELECT processes.id, pid, sum(duration_ns) AS time FROM processes
                                JOIN pauses ON process_id = processes.id GROUP BY processes.id""")
    assert len(workers) == 11
    assert [(row["pid"], row["role"], row["pause time"]) for row in shop.table("#processes")] == [
        (str(row["pid"]), "parent" if row is parent else f"child of {parent['pid']}",
         duration_text(row["time"])) for row in (parent, *workers)]

    right = shop.each("#timeline .grid", "it.x2.baseVal.value")[0]
    ends = shop.each("#timeline .line", "[it.dataset.slot, it.getBBox().x + it.getBBox().width]")
    assert {slot for slot, end in ends if end > right - 10} == {"0"}
    assert len({slot for slot, _ in ends}) == 12

    user.choose_process(3)
    assert_shows_pauses(shop, "process_id = ?", workers[1]["id"])
    assert set(shop.each("#timeline .line", "it.dataset.slot")) == {"2"}
    count = scalar("""SELECT value FROM counters JOIN snapshots ON id = snapshot_id
                      WHERE name = 'major_gc_count' AND process_id = ?""", workers[1]["id"])
    assert re.search(rf"^major_gc_count\s+{count}\b", shop.text("#counters [open]"), re.M)


def test_a_holder_opens_to_its_path_fields_types_and_lines(journal, user_of):
    first, last = journal.facts
    [holder] = query("""SELECT id, name, retained_size + retained_external_size AS size
                        FROM holders WHERE snapshot_id = 2 ORDER BY size DESC LIMIT 1""")
    size = size_text(holder["size"])
    assert holder["name"].startswith("journal")
    assert f" to {size} in " in journal.text("#findings li:first-child > h3")
    assert journal.texts(".holder summary b")[0] == size

    user = user_of(journal)
    assert journal.text(".holder code") is None
    user.activate(".holder summary")
    assert re.match(r"\$handlers: Array -> .* -> journal: Journal$", journal.text(".holder code"))
    assert [text for text in journal.texts("[open] .fields span") if text.startswith("@")] == [
        f"@{name}: Array, {size_text(last[name]['bytes'])}" for name in ("audit", "recent")]
    [strings] = query("""SELECT count(*) AS count, sum(size + external_size) AS size FROM objects
                         WHERE snapshot_id = 2 AND holder_id = ? AND type = 'String'""",
                      holder["id"])
    assert journal.table(".holder[open] .table:nth-last-child(2)")[0] == {
        "size": size_text(strings["size"]), "objects": "22000", "type": "String"}
    assert re.match(r"Journal#write \(.*journal\.rb:12\)",
                    journal.table(".holder[open] .table:last-child")[0]["site"])

    user.search("#heap", "@audit")
    assert journal.text("#heap .matched").startswith(
        f"Matched: {size_text(last['audit']['bytes'])}, ")
    growth = journal.table("#growth .table:last-of-type")[0]
    assert growth["holder"] == holder["name"] and growth["last"] == size
    assert growth["change"] == "+" + size_text(last["audit"]["bytes"] - first["audit"]["bytes"])
    parts = {row["memory"]: row["size"] for row in journal.table("#memory .table:first-of-type")}
    resident = scalar("SELECT resident_size FROM snapshots WHERE id = 2")
    assert parts["resident"] == size_text(resident)
    assert not re.search("--limit|--process", " ".join(journal.texts("aside")))
    assert re.search(r"first 10 of \d+ holders\.", " ".join(journal.texts("#heap aside")))


@pytest.mark.unsanitized
def test_a_graph_is_one_tab_stop_and_the_arrows_read_the_timeline(shop):
    user = Keyboard(shop)
    user.tab_to("#timeline .charts")
    user.press(HOME + RIGHT)
    earlier = shop.text("#tooltip").splitlines()[0]
    user.press(RIGHT + ENTER)
    pause, site, *_ = shop.text("#tooltip").splitlines()
    assert pause != earlier and shop.text("#pause h3") == f"{pause} in {site}"
    user.tab_to("#stacks .frames")
    user.press(TAB)
    assert not shop.has_focus("#stacks *")


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["shop", "journal"])
def test_names_stay_in_sight_on_a_phone(name, browser, request):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True})
    try:
        page = request.getfixturevalue(name)
        page.each("details", "it.open = true")
        edges = page.each("td.name, td:first-child, .holder summary span",
                          "it.getBoundingClientRect().right")
        assert len(page.find("td.name")) > 5 and max(edges) <= 390
        page.assert_is_sound()
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.unsanitized
def test_the_script_rounds_as_c_does(shop):
    sizes = [0, 1023, 1152, 1408, 10368, 102912, 103936, 1024 ** 2 - 1, 1024 ** 3 + 2 ** 27]
    times = [0, 999, 1125, 1375, 1005, 10250, 100500, 101500, 999999, 599 * 10 ** 9]
    formatted = "arguments[0].map(amount => format(amount, arguments[1]))"
    assert shop.evaluate(formatted, sizes, "bytes") == list(map(size_text, sizes))
    assert shop.evaluate(formatted, times, "duration") == list(map(duration_text, times))
    assert shop.evaluate(formatted, [6 * 10 ** 11, 72 * 10 ** 11], "duration") == [
        "10.0 min", "2.00 h"]


# ---- Contents ----

def test_every_part_has_the_databases_totals(subject, export):
    subject.record()
    page = export(DATABASE, "--limit=0")
    assert page.sections == ["findings", "timeline", "stacks", "sites", "pauses", "heap", "memory",
                             "counters"]
    totals = page.evaluate("[rows, cells].map(parts => Object.fromEntries(FIGURES.map(name => "
                           "[name, parts.reduce((sum, part) => sum + part.figures[name], 0)])))")
    [timed] = query("""SELECT count(*) AS pauses, sum(duration_ns) AS time,
                              (SELECT count(*) FROM collections) AS collections FROM pauses""")
    [sampled] = query("""SELECT sum(bytes) AS allocated, total(promoted_bytes) AS promoted,
                                total(live_bytes) AS live FROM allocation_sites""")
    assert {**timed, **sampled}.items() <= totals[0].items() and timed.items() <= totals[1].items()
    assert page.each("input[name=measure]", "it.value") == [
        "time", "collections", *(name for name in sampled if sampled[name])]
    assert sum(page.evaluate("data.heap.amounts")) == \
        scalar("SELECT sum(retained_size + retained_external_size) FROM holders")
    assert len(page.find("#timeline path.line")) == 2
    assert sum(map(int, page.texts("#pauses td:nth-child(3):has(~ .bar)"))) == timed["pauses"]

    explanation = report("explain", DATABASE)
    assert f"ran {timed['collections']} times" in page.texts("#findings p")[0]
    assert page.texts("#findings > p") == explanation["summary"]
    assert page.texts("#findings li > h3") == [row["diagnosis"] for row in explanation["findings"]]


def test_the_first_site_is_that_of_the_finding(debian, export):
    program = debian.compile("promotes", b"""let kept = Array.make 100_000 []
        let[@inline never] scratch i = ignore (Probe.keep (i, i, i, i, i, i, i, i, i, i, i))
        let[@inline never] remember i = kept.(i mod 100_000) <- [ i ]
        let () = for i = 1 to 1_000_000 do scratch i; remember i done""")
    gcwhy("record", "--allocations=64K", "--", program)
    # Measured times would decide whether there is a finding.
    change_database("UPDATE stack_totals SET pause_ns = pauses * 1e8, cpu_ns = pauses * 1e8")
    change_database("UPDATE processes SET cpu_ns = (SELECT 2 * sum(cpu_ns) FROM stack_totals)")
    page = export(DATABASE)
    [finding] = page.texts("#findings li:has([data-measure=promoted]) h3")
    user = Mouse(page)
    user.choose_measure("allocated")
    assert page.table("#sites")[0]["site"].startswith("Promotes.scratch")
    user.activate("[data-measure=promoted]")
    site = page.table("#sites")[0]
    assert finding.startswith(site["site"]) and f" {site['share']} " in finding


def test_it_leaves_out_what_the_source_lacks(debian, export):
    with Process(debian.program("leaks"), "table") as process:
        page = export(process.core())
    assert page.sections == ["findings", "heap", "memory", "counters"]
    assert "no history" in page.texts("#findings aside")[-1]
    record(debian.program("culprits"))
    assert export(DATABASE).sections == ["findings", "timeline", "stacks", "sites", "pauses",
                                         "counters"]
    page = export(DATABASE, "--longer-than=1m")
    assert page.sections == ["findings", "counters"]
    assert not re.search(r"did not run|\b-", " ".join(page.texts("#findings > p")))


def test_warnings_and_lower_bounds_are_on_the_page(debian, export):
    record(debian.program("forks"))
    change_database("""UPDATE processes SET times_are_lower_bounds = 1, unseen_collections = 3,
                                            gap_events = 1, overwritten_events = 1""")
    page = export(DATABASE, status=3)
    assert "too low" in page.texts("[role=alert] p")[0]
    assert re.search("ran at least.* for at least", page.texts("#findings p")[0])
    user = Mouse(page)
    user.choose_measure("time")
    assert page.text("#stacks .zoomed").startswith("all: >=")
    user.choose_measure("collections")
    assert re.match(r"all: \d", page.text("#stacks .zoomed"))
    user.select_tenths(1, 9)
    assert page.text("#stacks .zoomed").startswith("all: >=")
    assert "events were lost" in page.text("#sites .limits")


def test_a_range_has_no_collection_from_before_the_first_kept_pause(debian, export):
    record(debian.program("culprits"))
    start = scalar("SELECT start_ns FROM collections ORDER BY start_ns LIMIT 1 OFFSET 5")
    change_database("DELETE FROM pause_events WHERE start_ns < ?", start)
    change_database("UPDATE processes SET overwritten_events = 5")
    page = export(DATABASE, env=ZONE_VARIABLE)
    user = Keyboard(page)
    user.choose_measure("collections")
    user.select_tenths(0, 5)
    count = scalar("SELECT count(*) FROM collections WHERE start_ns >= ? AND start_ns < ?",
                   *selected_range(page))
    assert page.text("#stacks .zoomed") == f"all: {count}"


def test_the_graph_and_the_growth_mark_estimated_sizes(journal, export):
    change_database("INSERT INTO estimated_types SELECT id, 'Array' FROM snapshots")
    change_database("UPDATE holders SET external_is_estimate = 1 WHERE name LIKE 'journal%'")
    change_database("UPDATE memory_parts SET estimated_size = 1")
    page = export(DATABASE)
    assert page.text("#heap .zoomed").startswith("all: ~")
    Mouse(page).search("#heap", "@audit")
    assert page.text("#heap .matched").startswith(
        f"Matched: ~{size_text(journal.facts[1]['audit']['bytes'])}, ")
    marks = {re.sub(r"[\d.]+ \w+$", "", text)
             for text in page.texts(".holder:first-of-type .fields span")}
    assert {"@audit: Array, ~", "String, "} <= marks
    assert page.table("#growth .table:first-of-type")[0]["reachable"].startswith("~")
    growth = page.table("#growth .table:last-of-type")[0]
    assert growth["change"].startswith("~+") and growth["last"].startswith("~")


def test_growth_from_an_incomplete_snapshot_has_a_warning(journal, export):
    change_database("INSERT INTO omissions VALUES (1, 'heap', 'half of the heap is missing')")
    page = export(DATABASE, status=3)
    assert "half of the heap is missing" in " ".join(page.texts("[role=alert] p"))


def test_a_search_of_a_heap_that_is_too_deep_is_a_lower_bound(debian_ruby, export):
    script = "$deep = 50.times.reduce('x' * 100_000) { |inner, i| " \
             "Object.const_set(\"Level#{i}\", Struct.new(:inner)).new(inner) }"
    gcwhy("record", "--heap", "--", *debian_ruby.evaluate(script))
    page = export(DATABASE)
    Mouse(page).search("#heap", "Level7")
    assert page.text("#heap .matched").startswith("Matched: >=")


def test_the_largest_heap_and_everyones_counters(debian_ruby, export):
    script = "fork { LEAK = Array.new(100_000) { 'x' * 200 } }; Process.wait"
    gcwhy("record", "--heap", "--", *debian_ruby.evaluate(script))
    page = export(DATABASE)
    assert "kept alive by `LEAK`" in page.texts("#findings h3")[0]
    assert page.texts("#counters td").count("minor_gc_count") == 2
    child = scalar("SELECT pid FROM processes WHERE id = 2")
    assert page.texts("#heap p")[0].startswith(f"process {child} ")
    assert "--process" in report("top", DATABASE)["notes"][0]
    assert "--process" not in " ".join(page.texts("aside"))


def test_names_stay_text(debian_ruby, export):
    name = '</script><i a="'
    script = """
        $kept = Struct.new(:field).new("x" * 20_000_000)
        eval("def work = 30.times { GC.start }", binding, "<!--<script>&amp;.rb")
        work"""
    gcwhy("record", "--heap", "--", debian_ruby.executable, "--disable-gems", "-e", script, name)
    change_database("UPDATE stack_frames SET function = ? WHERE function LIKE '%work'", name)
    change_database("UPDATE holders SET name = ? WHERE name = '$kept'", name)
    change_database("UPDATE heap_refs SET label = '<i>' WHERE label = 'field'")
    change_database("UPDATE pause_events SET phase = ?, duration_ns = duration_ns + 1000000000 * "
                    "(stack_id IN (SELECT stack_id FROM stack_frames WHERE function = ?1))", name)
    page = export(DATABASE)
    site = f"{name} (<!--<script>&amp;.rb:1)"
    assert site in page.texts("#stacks g")
    Keyboard(page).pick_longest_pause(None)
    for place in "#sites td", "#pauses td", "#pauses li", "#pause li", "#tooltip div":
        assert any(text.startswith(site) for text in page.texts(place))
    for place in "#findings h3", "#heap g", ".holder summary", ".holder code", "#pause p":
        assert any(name in text for text in page.texts(place))
    assert any(text.startswith("<i>: String") for text in page.texts(".fields span"))
    assert page.find("i") == [] and len(page.find("script")) == 2


NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) "


def record_an_empty_hour(compiler):
    record(compiler.program("culprits"))
    for table in "pause_events", "collections", "stack_totals", "stack_frames", "stacks":
        change_database(f"DELETE FROM {table}")
    change_database("UPDATE processes SET recorded_ns = 3600 * 1000000000")


def add_up_pauses():
    change_database("""
        INSERT INTO stack_totals (process_id, stack_id, exact, minor, major, pauses, pause_ns,
                                  max_pause_ns)
        SELECT process_id, stack_id, 1, 0, 0, count(*), sum(duration_ns), max(duration_ns)
        FROM pause_events GROUP BY stack_id""")


def test_ranges_stay_exact_with_more_processes_than_are_listed(debian, export):
    record_an_empty_hour(debian)
    change_database(NUMBERS + """
        INSERT INTO processes (id, pid, parent_pid, started_at, recorded_ns)
        SELECT 1 + i, pid + i, pid, started_at, recorded_ns FROM processes, n""", 49)
    change_database(NUMBERS + "INSERT INTO stacks SELECT i, 1 + i % 50 FROM n", 250)
    change_database("""INSERT INTO stack_frames
        SELECT id, 0, 'f', 'shop.rb', 1 + id % 7, 0 FROM stacks""")
    change_database(NUMBERS + """
        INSERT INTO pause_events (process_id, start_ns, duration_ns, stack_id)
        SELECT process_id, started_at + i * 71000000, 1000 + i * 7919 % 100003, stacks.id
        FROM n JOIN stacks ON stacks.id = 1 + i % 250 JOIN processes ON processes.id = 1""", 50_000)
    add_up_pauses()
    page = export(DATABASE, env=ZONE_VARIABLE)
    assert page.evaluate("data.timeline.bucketsPerSlice") > 1
    user = Mouse(page)
    user.select_tenths(3, 6)
    in_range = "start_ns >= ? AND start_ns < ?"
    assert_shows_pauses(page, in_range, *selected_range(page))
    listed = ", ".join(row["pid"] for row in page.table("#processes"))
    assert page.texts("#process option")[-1] == "the other 10"
    user.choose_process(-1)
    assert_shows_pauses(page, f"""{in_range} AND process_id IN (
        SELECT id FROM processes WHERE pid NOT IN ({listed}))""", *selected_range(page))


@pytest.mark.unsanitized
def test_a_million_pauses_of_many_stacks_stay_small(debian, export):
    record_an_empty_hour(debian)
    change_database(NUMBERS + "INSERT INTO stacks SELECT i, 1 FROM n", 20_000)
    change_database(NUMBERS + """INSERT INTO stack_frames
        SELECT id, i - 1, printf('%.200c%d', '<', id >> (i - 1) * 2), 'a.ml', i, 0
        FROM stacks, n""", 8)
    change_database(NUMBERS + """
        INSERT INTO pause_events (process_id, phase, start_ns, duration_ns, thread, stack_id)
        SELECT 1, 'minor', started_at + i * 3599000, 1000 + i * 7919 % 100003 * (i % 97), pid,
               1 + i % 20000 FROM processes, n""", 1_000_000)
    add_up_pauses()
    page = export(DATABASE, env=ZONE_VARIABLE)
    assert os.path.getsize(PAGE) < 5_000_000
    assert len(page.find("*")) < 20_000
    assert page.evaluate("cells.reduce((sum, cell) => sum + cell.figures.pauses, 0)") == 1_000_000
    total = "SELECT sum(duration_ns) FROM pause_events WHERE start_ns >= ? AND start_ns < ?"
    assert page.text("#sites caption").endswith(
        f" {scalar(total, 0, 2 ** 62) / 60e9:.1f} min in all")

    user = Mouse(page)
    user.search("#stacks", "<77")
    assert page.text("#stacks .matched").startswith("Matched: >=")
    user.select_tenths(2, 4)
    assert page.text("#stacks .zoomed") == \
        f"all: {duration_text(scalar(total, *selected_range(page)))}"
    assert "lower bounds" in page.text("#sites .limits")
    assert page.table("#sites")[1]["pause time"].startswith(">=")
