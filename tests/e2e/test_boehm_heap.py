"""The heap, counters and stacks of a program with libgc, against libgc's own account."""

import json
from pathlib import Path

import pytest

from support.boehm import with_oracle
from support.gcwhy import (DATABASE, census, column, gcwhy, gdb, query, refusal, report, scalar,
                           stop_in_collector, values_by_name)
from support.processes import Process

LEAKS = ("leaks.c", "oracle.c")
CYCLES = "cycles of finalizers, which libgc never frees"
STALE_WORDS = 4  # on a stack, which make libgc mark a free slot and so turn it into an object

# A holder's kind and name, and the objects that it retains.
HOLDERS = {("global", "cache"): 40_000, ("global", "typed"): 501,
           ("global", "cursor (points inside an object)"): 4001,
           ("uncollectable", "uncollectable 208 B"): 2001}


def check_marks(source, facts):
    """Returns what libgc has marked that is no object to gcwhy."""
    gcwhy("export", source, "-o", DATABASE)
    counters = values_by_name(query("SELECT * FROM counters"),
                              ["gc_no", "marked_objects", "marked_bytes", "marked_free_objects"])
    marked = dict(map(int, line.split()) for line in Path("marked.txt").read_text().splitlines())
    ours = {row["address"]: row["size"]
            for row in query("SELECT address, size FROM objects WHERE space = 'major'")}
    assert ours.items() <= marked.items()
    assert counters == {"gc_no": facts["gc_no"], "marked_objects": facts["objects"],
                        "marked_bytes": facts["bytes"],
                        "marked_free_objects": len(marked) - len(ours)}
    assert report("verify", DATABASE)["faults"] == []
    return marked.keys() - ours.keys()


def holders_in(*source):
    return {(row["kind"], row["name"]): row["retained_count"]
            for row in report("top", *source, "--limit", 0)["holders"]}


def check_leaks(source):
    holders = holders_in(source)
    assert holders.items() >= HOLDERS.items()
    assert next(iter(holders)) == ("global", "cache")
    assert holders["finalizer", CYCLES] == pytest.approx(200, abs=10)
    assert [count for (kind, _), count in holders.items() if kind == "added root"] == [1000]
    assert [count for (_, name), count in holders.items() if name.startswith("serve (leaks.c:")] \
        == [3000]


@pytest.mark.portable
def test_marks_counters_and_leaks_in_a_core(libgc):
    with Process(libgc.program(*LEAKS), env={"GC_MARKERS": "2"}) as process:
        core = process.core()
    free = check_marks(core, process.facts["marked"])
    assert free, "the threads' free lists are marked"
    assert scalar("SELECT count(*) FROM objects WHERE NOT reachable") <= STALE_WORDS
    stats = process.facts["stats"]
    assert values_by_name(report("stats", core)["counters"], stats) == stats
    check_leaks(core)
    check_leaks(DATABASE)
    # Nothing but the planted chains has these sizes, so no free slot passes for an object.
    types = census(core)
    assert [types[name]["count"] + types[name]["garbage_count"]
            for name in ("struct entry", "normal 96 B", "normal 80 B", "normal 160 B")] \
        == pytest.approx([20_000, 2000, 3000, 500], abs=STALE_WORDS)


def test_what_the_collector_does_not_scan_holds_nothing(libgc):
    with Process(libgc.program(*LEAKS), "garbage") as process:
        types = census("-p", process.pid)
    assert [(types[name]["count"], types[name]["garbage_count"])
            for name in ("normal 128 B", "normal 144 B")] == [(0, 300), (0, 200)]
    assert "normal 192 B" not in types and "normal 176 B" not in types


def test_a_write_protected_heap_is_read_live(libgc):
    with Process(libgc.program(*LEAKS), env={"GC_ENABLE_INCREMENTAL": "1"}) as process:
        check_leaks(f"-p{process.pid}")
        settings = report("stats", "-p", process.pid)["settings"]
        assert [row["value"] for row in settings if row["name"] == "incremental"] == [1]
        assert process.finish() == 0


def test_marks_of_real_programs(host):
    with Process(*host.command(30), env=with_oracle(ORACLE_WAITS="1")) as process:
        core = process.core()
    check_marks(core, process.facts["marked"])
    [major] = query("SELECT * FROM heap_by_space WHERE space = 'major'")
    assert major["garbage_count"] <= major["count"] / 1000
    assert scalar("SELECT total(retained_count) FROM holders WHERE kind = 'unknown'") \
        <= major["count"] / 10


def test_what_only_a_mark_procedure_holds_is_shown_as_such(libgc):
    with Process(libgc.program("marks_itself.c")) as process:
        core = process.core()
    row = census(core)["normal 112 B"]
    assert (row["count"], row["uncertain_count"], row["garbage_count"]) == (700, 700, 0)
    path, *strays = report("why", core, "--type", "normal 112 B")["paths"]
    assert (path["root"]["kind"], path["root"]["name"]) == ("unknown", "(unknown root)")
    # libgc keeps the addresses of its heap's sections, and so holds an object that starts one.
    assert {stray["root"]["name"] for stray in strays} <= {"libgc's own variables"}
    assert path["count"] >= 700 - STALE_WORDS


@pytest.mark.parametrize("flags", [[], ["-s"], ["-static", "-s"]], ids=" ".join)
def test_a_static_libgc_is_read_with_or_without_symbols(static_libgc, flags):
    with Process(static_libgc.program(*LEAKS, flags=flags)) as process:
        core = process.core()
    counts = sorted(holders_in(core).values(), reverse=True)
    assert counts[:6] == [40_000, 4001, 3000, 2001, 1000, 501]
    counters = values_by_name(report("stats", core)["counters"], process.facts["stats"])
    assert counters.items() <= process.facts["stats"].items() and len(counters) >= 6


@pytest.mark.parametrize("flags", [[], ["-s"], ["-fno-rtti"]], ids=" ".join)
def test_vtables_name_the_classes(debian_libgc, flags):
    with Process(debian_libgc.program("shapes.cpp", flags=flags)) as process:
        core = process.core()
    assert census(core)["shop::Polygon<3>"]["count"] == 5000
    if flags != ["-s"]:
        assert next(iter(holders_in(core))) == ("global", "shop::drawn")
        assert census(core)["shop::Shape *[]"]["count"] == 1


def test_why_and_show_use_the_members_names(debian_libgc, directory):
    with Process(debian_libgc.program(*LEAKS)) as process:
        core = process.core()
    head = report("top", core)["holders"][0]["address"]
    assert report("show", core, head, "--depth", 2)["value"]["text"].startswith(
        '{id = 19999, name = "secret", next = {id = 19998, name = <0x')
    path = report("why", core, "--type", "char[]")["paths"][0]
    assert (path["root"]["name"], path["steps"][-1]["label"]) == ("cache", "name")
    assert "there is no object at 0x1000" in refusal("show", core, "0x1000")
    gcwhy("export", core, "-o", "plain.db")
    assert b"secret" not in (directory / "plain.db").read_bytes()
    gcwhy("export", core, "-o", DATABASE, "--strings")
    assert column("SELECT count(*) FROM strings WHERE content = ?", b"secret") == [20_000]


def test_settings_say_how_they_were_set(libgc):
    variables = {"GC_FREE_SPACE_DIVISOR": "7", "GC_MAXIMUM_HEAP_SIZE": "64M"}
    with Process(libgc.program(*LEAKS), "garbage", env=variables) as process:
        settings = report("stats", "-p", process.pid)["settings"]
    changed = {row["name"]: (row["value"], row["origin"]) for row in settings
               if row["origin"] not in ("default", None)}
    assert changed == {"free_space_divisor": (7, "environment"), "dont_gc": (1, "program"),
                       "max_heapsize": (64 << 20, "environment")}
    assert all("GC_" in row["set_by"] for row in settings)


@pytest.mark.portable
def test_a_collection_in_progress_has_its_site_and_its_heap(libgc):
    with Process(libgc.program(*LEAKS), "busy") as process:
        stop_in_collector(process)
        [collection] = report("sites", "-p", process.pid)["in_progress"]
        answer = json.loads(gcwhy("heap", "-p", process.pid, "--json", status=None).stdout)
    assert (collection["function"], collection["via"], collection["gc_cause"]) \
        == ("main", "GC_gcollect", "explicit")
    assert [row["count"] for row in answer["types"] if row["type"] == "struct entry"] == [20_000]


def test_verify_finds_a_write_after_free(debian_libgc):
    with Process(debian_libgc.program(*LEAKS), "broken") as process:
        [fault] = report("verify", "-p", process.pid, status=3)["faults"]
    assert fault["address"] == process.facts["freed"]["address"] and "freed" in fault["problem"]


@pytest.mark.unsanitized
def test_gdb_answers_as_the_shell_does(debian_libgc):
    program = debian_libgc.program(*LEAKS)
    with Process(program) as process:
        [top, stack] = gdb(["gc-top --json", "gc-stack --json"], "-p", process.pid)
        assert json.loads(top)["holders"][:6] == report("top", "-p", process.pid)["holders"][:6]
    assert "serve" in {frame["function"] for thread in json.loads(stack)["threads"]
                       for frame in thread["frames"]}


def test_a_program_that_has_not_started_libgc_says_so(debian_libgc):
    with Process("sh", "-c", "echo ready $$; read line", env=with_oracle()) as process:
        assert "has not started it" in refusal("top", "-p", process.pid)


def test_only_the_cycles_that_libgc_never_frees_are_a_certain_leak(libgc):
    with Process(libgc.program("accidents.c")) as process:
        rows = report("top", "-p", process.pid, "--limit", 0)["holders"]
        process.advance()
    holders = {row["name"]: row for row in rows}
    finalizers = process.facts["finalizers"]
    assert holders[CYCLES]["exact"] and not holders["what waits for its finalizer"]["exact"]
    assert holders[CYCLES]["retained_count"] \
        == pytest.approx(finalizers["never_run"], abs=2 * STALE_WORDS)
    assert finalizers["never_run"] == pytest.approx(500, abs=2 * STALE_WORDS)
    assert holders["app.windows"]["retained_count"] == 100


def test_a_root_names_its_member_and_the_signs_of_a_false_pointer(libgc):
    with Process(libgc.program("accidents.c")) as process:
        holders = holders_in("-p", process.pid)
    assert {name: count for (_, name), count in holders.items() if name.startswith("app")} == {
        "app.windows": 100, "app.stats.checksum (an integer that points inside an object)": 1,
        "app.slots[].hash (an integer)": 2, "app.slots": 2, "app.queue": 2}
