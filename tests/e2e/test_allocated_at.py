"""Where the memory of holders and types was allocated, against the program's own accounts."""

import json
import re

import pytest

from support.cores import Core
from support.gcwhy import (DATABASE, GCWHY, change_database, gcwhy, gdb, refusal, report,
                           scalar)
from support.processes import Process, facts_in

IN_CACHE = ("fill_entries", "fill_keys")
TABLE_RECORD = re.compile(rb"\x07\0\0\0....", re.S)  # RING_SAMPLE_TABLE in ring.h
SLOT_SIZE = 24


@pytest.fixture
def program(debian_libgc):
    return debian_libgc.program("origins.c")


def started(program, interval=1, count=500, **options):
    return Process(GCWHY, "run", f"--allocations={interval}", "--", program, count, **options)


def named(rows, name, key="name"):
    [row] = [row for row in rows if row[key] == name]
    return row


def holder(name, *source, **options):
    return named(report("top", *source, **options)["holders"], name)


def sites_in(row):
    return {site["function"]: {"line": site["line"], "bytes": site["bytes"]}
            for site in row["allocated_at"]}


def truth(facts, *functions):
    return {function: facts[function] for function in functions}


def line_with(text, output):
    [line] = [line for line in output.splitlines() if text in line]
    return line


def assert_knows_every_site(facts, *source):
    top = report("top", *source)
    cache = named(top["holders"], "cache")
    assert sites_in(cache) == truth(facts, *IN_CACHE)
    assert [(round(site["share"], 2), site["samples"], site["is_estimate"])
            for site in cache["allocated_at"]] == [(0.75, 1500, 0), (0.25, 500, 0)]
    assert sites_in(named(top["holders"], "journal")) == truth(facts, "log_lines")
    assert top["objects"][0]["allocated_at"] == cache["allocated_at"]
    for subject in ["cache"], [hex(cache["address"])]:
        assert report("why", *source, *subject)["allocated_at"] == cache["allocated_at"], subject
    assert sites_in(report("why", *source, "--type", "struct node*")) \
        == truth(facts, *IN_CACHE, "log_lines", "add_rare")
    under = report("top", *source, "--under", hex(cache["address"]))["objects"][0]
    assert sum(site["bytes"] for site in under["allocated_at"]) == under["retained_size"]

    live = report("allocs", *source, "--sort", "live")["sites"]
    [held] = named(live, "log_lines", "function")["held_by"]
    assert (held["name"], held["share"]) == ("journal", 1)
    assert held["bytes"] == facts["log_lines"]["bytes"]
    assert named(live, "waste", "function")["held_by"] == []
    row = report("sql", *source, "holder_sites")["rows"][0]
    assert {"holder": "cache", "function": "fill_entries", **facts["fill_entries"]}.items() \
        <= row.items()


def test_a_process_its_core_and_their_export_know_every_site(program):
    with started(program) as process:
        assert_knows_every_site(process.facts, "-p", process.pid)
        core = process.core()
    assert_knows_every_site(process.facts, core)
    gcwhy("export", core, "-o", DATABASE)
    assert_knows_every_site(process.facts, DATABASE)

    site = f"origins.c:{process.facts['fill_entries']['line']}"
    assert re.search(rf" cache +75% {site}$", gcwhy("top", core).stdout, re.M)
    assert re.search(rf"75% +1500 +fill_entries \(.*{site}\)", gcwhy("why", core, "cache").stdout)
    for grouping in "line", "function":
        text = gcwhy("allocs", core, "--sort", "live", "--by", grouping).stdout
        assert line_with("log_lines", text).endswith("100% journal")
    folded = gcwhy("export", core, "--format", "folded", "--profile", "live", "-o", "-").stdout
    assert line_with("log_lines", folded).endswith(f" {process.facts['log_lines']['bytes']}")


@pytest.mark.unsanitized
def test_gdb_knows_the_sites_in_a_core_at_each_command(program, take_core):
    with started(program, "128K", 10_000) as process:
        core = take_core(process)
    expected = holder("cache", core)["allocated_at"]
    assert process.facts["fill_entries"]["line"] in [site["line"] for site in expected]
    for output in gdb(["gc-top --json", "gc-top --json"], program, core):
        assert named(json.loads(output)["holders"], "cache")["allocated_at"] == expected


def test_a_recording_has_the_sites_of_a_process_that_has_ended(program):
    result = gcwhy("record", "--allocations=1", "--heap", "--", program, 500)
    assert_knows_every_site(facts_in(result.stdout), DATABASE)


def test_skip_charges_the_caller(program):
    with started(program) as process:
        sites = holder("cache", "-p", process.pid, "--skip", "fill_*")["allocated_at"]
    assert [(site["function"], site["samples"]) for site in sites] \
        == [("main", 1500), ("main", 500)]


def test_samples_estimate_the_shares(program):
    with started(program, "4K", 20_000) as process:
        top = report("top", "-p", process.pid)
        text = gcwhy("top", "-p", process.pid).stdout
    sites = named(top["holders"], "cache")["allocated_at"]
    assert [site["function"] for site in sites] == list(IN_CACHE)
    for site, share in zip(sites, (0.75, 0.25)):
        expected = process.facts[site["function"]]["bytes"]
        assert site["standard_error"] == pytest.approx((expected * 4096) ** 0.5, rel=0.2)
        assert site["bytes"] == pytest.approx(expected, abs=5 * site["standard_error"])
        assert site["share"] == pytest.approx(share, abs=0.07)
    assert re.search(r" cache +~\d\d% origins.c:\d+$", text, re.M)
    assert re.search(r" buffer +~100% origins.c:\d+$", text, re.M), "one large object is certain"
    assert not any("Only" in note for note in top["notes"])


def test_a_share_from_a_few_samples_is_marked(program):
    with started(program) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
    change_database("""DELETE FROM object_allocations WHERE address NOT IN
                       (SELECT address FROM objects WHERE holder = 'journal' LIMIT 3)""")
    change_database("UPDATE object_allocations SET bytes = 8000")
    assert re.search(r" journal +~100% origins.c:\d+ \[few samples\]$",
                     gcwhy("top", DATABASE).stdout, re.M)


def test_a_path_in_brackets_is_shortened_to_its_file(program):
    with started(program) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
    change_database("UPDATE stack_frames SET file = '<internal:lib/' || file || '>'")
    assert re.search(r" journal +100% origins.c:\d+$", gcwhy("top", DATABASE).stdout, re.M)


def test_memory_from_before_a_fork_is_in_no_share(program):
    with started(program) as process:
        process.advance(b"f")
        top = report("top", "-p", process.pid)
    cache = named(top["holders"], "cache")
    assert sites_in(cache) == truth(process.facts, "leak")
    assert cache["allocated_at"][0]["share"] == pytest.approx(0.2, abs=0.01)
    assert named(top["holders"], "journal")["allocated_at"] == []
    assert any(re.match(r"Only 1\d% of the reachable memory", note) for note in top["notes"])


def test_diff_names_the_site_of_the_growth_and_not_the_largest(program):
    with started(program) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
        process.advance()
        against_process = report("diff", DATABASE, "-p", process.pid)
        gcwhy("export", "-p", process.pid, "-o", DATABASE, "--append")
    for changes in against_process, report("diff", DATABASE):
        for row in named(changes["holders"], "cache"), changes["types"][0]:
            assert sites_in(row) == truth(process.facts, "leak")
            assert row["allocated_at"][0]["share"] == 1
    site = f"origins.c:{process.facts['leak']['line']}"
    assert line_with(" cache ", gcwhy("diff", DATABASE).stdout).endswith(f"100% {site}")

    change_database("""UPDATE stack_frames SET line = line + 1 WHERE stack_id IN
                       (SELECT stack_id FROM object_allocations WHERE snapshot_id = 1)""")
    assert sites_in(named(report("diff", DATABASE)["holders"], "cache")) \
        == truth(process.facts, "leak"), "lines that an edit has moved did not grow"


def test_diff_names_no_site_for_a_growth_below_the_error_of_its_samples(program):
    with started(program) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
        process.advance()
        gcwhy("export", "-p", process.pid, "-o", DATABASE, "--append")
    change_database("""DELETE FROM object_allocations WHERE snapshot_id = 2 AND address IN
                       (SELECT address FROM object_allocations JOIN stack_frames USING (stack_id)
                        WHERE function = 'leak' LIMIT -1 OFFSET 1)""")
    change_database("""UPDATE object_allocations SET bytes = 1 << 24 WHERE stack_id IN
                       (SELECT stack_id FROM stack_frames WHERE function = 'leak')""")
    assert named(report("diff", DATABASE)["holders"], "cache")["allocated_at"] == []


def test_an_appended_snapshot_has_stacks_that_the_kept_history_lacks(program):
    with started(program) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
        change_database("UPDATE processes SET recorded_ns = 1 << 60")
        process.advance()
        notes = report("export", "-p", process.pid, "-o", DATABASE, "--append")["notes"]
    assert any("history stays" in note for note in notes)
    assert scalar("SELECT count(*) FROM allocation_sites WHERE function = 'leak'") == 0
    assert sites_in(holder("cache", DATABASE)) == truth(process.facts, *IN_CACHE, "leak")
    assert sites_in(holder("cache", DATABASE, "--snapshot", 1)) == truth(process.facts, *IN_CACHE)


def test_without_samples_no_site_is_claimed(program):
    with Process(GCWHY, "run", "--", program, 500) as process:
        assert holder("cache", "-p", process.pid)["allocated_at"] is None
        assert "allocated at" not in gcwhy("top", "-p", process.pid).stdout
        assert "not sampled" in refusal("allocs", "-p", process.pid, "--sort", "live")
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
    with started(program, count=600) as process:
        changes = report("diff", DATABASE, "-p", process.pid)
    assert named(changes["holders"], "cache")["allocated_at"] is None
    assert any("older heap has no known allocation sites" in note for note in changes["notes"])


def test_live_bytes_come_from_the_heap_where_nothing_was_sampled(program):
    with started(program) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE)
    for table in "sampling", "stack_allocations":
        change_database(f"DELETE FROM {table}")
    kept = {name: fact["bytes"] for name, fact in process.facts.items()}
    answer = report("allocs", DATABASE, "--sort", "live")
    assert {row["function"]: row["live_bytes"] for row in answer["sites"]} == kept
    assert answer["summary"]["bytes"] is None
    assert answer["sites"][0]["held_by"][0]["name"] == "cache"
    [row] = report("allocs", DATABASE, "--sort", "live", "--under", "log_lines")["sites"]
    assert row["live_bytes"] == kept["log_lines"]
    folded = gcwhy("export", DATABASE, "--format", "folded", "--profile", "live", "-o", "-").stdout
    assert sorted(int(line.split()[-1]) for line in folded.splitlines()) == sorted(kept.values())
    assert report("export", DATABASE, "--profile", "live", "-o", "live.pprof")["export"]["total"] \
        == sum(kept.values())


def find_table(core):
    """The file offset at which the ring has the table's address, and the table's own offsets."""
    for match in TABLE_RECORD.finditer(core.bytes, core.ring.offset,
                                       core.ring.offset + core.ring.size):
        address, slots = core.unpack("QQ", match.end())
        if match.start() % 8 == 0 and address > 2**32 and 0 < slots <= 2**23:
            start = core.offset_of(address)
            return match.end(), range(start, start + slots * SLOT_SIZE, SLOT_SIZE)
    raise AssertionError("the ring has no table of samples")


def test_a_damaged_table_costs_only_the_sites(program):
    with started(program, "128K", 10_000) as process:
        core = Core(process.core())
    record, slots = find_table(core)
    slot = next(at for at in slots if core.unpack("Q", at)[0])
    size = holder("cache", core.path)["retained_size"]
    for form, offset, value in [("Q", record, 4096), ("Q", record + 8, 2**62),
                                ("I", slot + 8, 12345), ("q", slot + 16, -1)]:
        [intact] = core.unpack(form, offset)
        core.pack(form, offset, value)
        top = report("top", core.path, status=3)
        assert named(top["holders"], "cache")["retained_size"] == size
        [warning] = top["warnings"]
        assert "allocation sites are missing" in warning
        gcwhy("heap", core.path)
        core.pack(form, offset, intact)
