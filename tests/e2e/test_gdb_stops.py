"""gc-break, and gc-record where it has only breakpoints."""

import json
import re
from pathlib import Path

import pytest

from support.debuggers import facts, gdbserver, run_with_facts
from support.gcwhy import gcwhy, gdb, query, record
from support.processes import Process

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("debugger")]

SITES = """SELECT function, file, line, via, minor, major, compactions FROM gc_sites
           WHERE collections > 0 ORDER BY 1, 2, 3, 4""".replace("\n", " ")
EVENTS = """SELECT kind, cause, exact, function, line, count(pauses.id) AS pauses
            FROM (SELECT id AS number, * FROM collections) AS c JOIN stack_sites USING (stack_id)
            LEFT JOIN (SELECT id, collection_id FROM pauses) AS pauses ON collection_id = number
            GROUP BY number""".replace("\n", " ")
ROOMY = {"OCAMLRUNPARAM": "s=256k,d=4"}  # for fewer collections, since each takes some stops


def rows(answer):
    return json.loads(answer)["rows"]


def by_breakpoints(*command, queries=(SITES,), **options):
    said, _, *answers = gdb(["set gcwhy preload off", "gc-record", run_with_facts(command),
                             *(f"gc-sql --json {sql}" for sql in queries)],
                            command[0], **options)[1:]
    assert "breakpoints" in said
    return [rows(answer) for answer in answers]


def hits(listing):
    return [int(count) for count in re.findall(r"already hit (\d+) time", listing)]


def without_requester(found):
    """Only the recorder sees the call in which a Bigarray asks for a later collection."""
    unseen = dict.fromkeys(["file", "line", "via", "exact"])
    return [row | unseen if row["function"] == "Causes.external_memory" else row for row in found]


@pytest.mark.parametrize("program", ["culprits", "causes"])
def test_breakpoints_give_the_recorders_events_in_ocaml(compiler, program):
    command = compiler.command(program)
    record(*command, env=ROOMY)
    sites, events = by_breakpoints(*command, queries=[SITES, EVENTS], env=ROOMY)
    assert without_requester(sites) == without_requester(query(SITES))
    assert without_requester(events) == without_requester(query(EVENTS))
    for ours, recorders in zip(events, query(EVENTS)):
        assert ours == recorders or not ours["exact"]


def test_breakpoints_count_the_collections_of_domains(multicore):
    [sites] = by_breakpoints(*multicore.command("busy_domains"), 2,
                             env={"OCAMLRUNPARAM": "s=1M,d=4"})
    assert {name: sum(row[name] for row in sites) for name in facts()["total"]} == facts()["total"]


def test_breakpoints_give_the_recorders_sites_in_ruby(ruby):
    def own(sites):
        return [(row["function"], row["line"], row["via"]) for row in sites
                if "Orders" in row["function"]]

    command = ruby.command("culprits", options=["--disable-gems"])
    record(*command)
    [sites] = by_breakpoints(*command)
    assert own(sites) == own(query(SITES))
    for name, _, _ in own(sites):
        [site] = [row for row in sites if row["function"] == name]
        assert site["minor"] + site["major"] == facts()[name]["collections"]


def test_breakpoints_give_the_recorders_sites_in_libgc(libgc):
    causes = "SELECT cause, count(*) AS count FROM collections GROUP BY 1"
    record(libgc.program("culprits.c"))
    assert by_breakpoints(libgc.program("culprits.c"), queries=[SITES, causes]) == \
        [query(SITES), query(causes)]


def test_a_static_program_with_threads_and_their_stop_signals(static_libgc):
    program = static_libgc.program("culprits.c", flags=["-static"])
    said, output, answer = gdb(["gc-record", "run threads > facts", "gc-pauses --json"], program)
    summary = json.loads(answer)["summary"]
    assert "statically linked" in said and "exited normally" in output
    assert summary["collections"] == facts()["total"]["gc_no"]
    assert summary["times_are_disturbed"] and summary["cpu_ns"] is None


def test_a_process_that_is_running_already(debian_service):
    with Process(*debian_service.command("sleep")) as process:
        said, *_, answer, _, after = gdb(
            ["gc-record", "tcatch syscall 1", f"shell echo > /proc/{process.pid}/fd/0",
             "continue", "gc-sites --json", "detach", "gc-sites --json"], "-p", process.pid)
        assert process.finish() == 0
    [site] = [row for row in json.loads(answer)["sites"] if row["collections"]]
    assert "through breakpoints" in said and "disturbed" in json.loads(answer)["notes"][0]
    assert (site["function"], site["collections"]) == (debian_service.site,
                                                       process.facts["serve"]["collections"])
    assert json.loads(after)["sites"] == json.loads(answer)["sites"]


def test_behind_gdbserver(debian_libgc):
    program = debian_libgc.program("culprits.c")
    record(program)
    with gdbserver(program) as (connect, _):
        *_, stop, _, _, answer = gdb(["set sysroot", connect, "gc-record", "gc-break --under tidy",
                                      "continue", "delete", "continue", f"gc-sql --json {SITES}"],
                                     program)
    assert "(cause explicit), triggered by tidy" in stop
    assert rows(answer) == query(SITES)


def test_break_stops_at_each_collection_of_ocaml(compiler):
    kinds = ["minor", "major", "compaction", ""]
    command = compiler.command("culprits")
    *_, listing, answer = gdb(["gc-record", *(f"gc-break {kind}" for kind in kinds),
                               *(f"ignore {number} 9999" for number in range(1, 5)),
                               run_with_facts(command), "info breakpoints", "gc-pauses --json"],
                              command[0], env={"OCAMLRUNPARAM": "s=1M,d=4"})
    minor, major, compactions, either = hits(listing)
    total = facts()["total"]
    assert minor == total["minor"] and major - total["major"] in (0, 1)
    assert 1 <= compactions <= total["compactions"] and either == minor + major
    summary = json.loads(answer)["summary"]
    assert summary["minor"] == minor and not summary["times_are_lower_bounds"]


def test_break_stops_at_each_collection_of_ruby(ruby):
    script = """def work = (GC.start(full_mark: false); GC.start; GC.compact)
        work; GC.disable
        Probe.fact("total", "major", GC.stat(:major_gc_count))
        Probe.fact("total", "all", GC.count)"""
    *_, stop, _, listing = gdb(["gc-break", "gc-break major", "gc-break compaction", "ignore 1 999",
                                "ignore 2 999", run_with_facts(ruby.evaluate(script)), "continue",
                                "info breakpoints"], ruby.executable)
    assert re.search(r"A compacting collection starts \(cause explicit\), triggered by Object#work",
                     stop)
    assert hits(listing) == [facts()["total"]["all"], facts()["total"]["major"], 1]


@pytest.mark.parametrize("mode", ["threads", "incremental"])
def test_break_and_breakpoints_count_each_collection_of_libgc(debian_libgc, mode):
    *_, listing, answer = gdb(["handle SIGSEGV nostop noprint", "set gcwhy preload off",
                               "gc-record", "gc-break", "ignore 1 9999", f"run {mode} > facts",
                               "info breakpoints", "gc-pauses --json"],
                              debian_libgc.program("culprits.c"))
    summary = json.loads(answer)["summary"]
    assert hits(listing) == [summary["collections"]] == [facts()["total"]["gc_no"]]
    assert summary["major"] == facts()["callbacks"]["starts"]


@pytest.mark.parametrize("preload", ["on", "off"])
def test_a_stop_in_a_pause_is_marked_or_left_out(debian_libgc, preload):
    *_, answer = gdb([f"set gcwhy preload {preload}", "gc-record", "gc-break --cause explicit",
                      "run > facts", "python import time; time.sleep(0.5)", "continue",
                      "gc-pauses --json"], debian_libgc.program("culprits.c"))
    summary = json.loads(answer)["summary"]
    assert summary["times_are_disturbed"]
    assert (summary["max_pause_ns"] > 500_000_000) == (preload == "on")


@pytest.mark.parametrize("kind", ["", "minor", "compaction"])
def test_the_heap_is_whole_at_the_stop(native, kind):
    under = "Gc.compact" if kind == "compaction" else "String.sub"
    *_, answer = gdb([f"gc-break {kind} --under {under}", "run > facts", "gc-verify --json"],
                     native.program("culprits"), env={"OCAMLRUNPARAM": "s=1M,d=4"})
    assert json.loads(answer)["warnings"] == []


STOP_AND_GO_ON = ["handle SIGSEGV nostop", "gc-record", "tcatch syscall 1", "run > facts",
                  "continue"]


def test_a_stripped_static_program_is_recorded_from_a_stop(static_libgc):
    program = static_libgc.program("culprits.c", flags=["-static", "-s", "-Wl,--eh-frame-hdr"])
    *_, output, answer = gdb([*STOP_AND_GO_ON, "gc-pauses --json"], program)
    assert "exited normally" in output and json.loads(answer)["summary"]["times_are_disturbed"]


def test_a_program_that_cannot_be_recorded_says_so_and_runs_on(static_libgc):
    program = static_libgc.program("culprits.c", flags=["-static", "-s"])
    result = gcwhy("gdb", "-nx", "-batch", *(f"-ex={line}" for line in STOP_AND_GO_ON), program)
    assert result.stderr.count("not being recorded") == 1 and "exited normally" in result.stdout


def test_it_is_an_ordinary_breakpoint(debian):
    Path("commands").write_text('commands 1\nsilent\nprintf "at %d\\n", $gc_count("minor")\n'
                                "continue\nend\n")
    _, _, _, first, _, _, rest, _, again = gdb(
        ["gc-break minor --under Culprits.minor", "condition 1 $gc_count() > 3", "ignore 1 2",
         "run > facts", "source commands", "condition 1", "continue", "delete", "run > facts"],
        debian.program("culprits"), env=ROOMY)
    assert "(cause explicit), triggered by Culprits.minor (culprits.ml:17) via Gc.minor" in first
    counts = [int(count) for count in re.findall(r"^at (\d+)", rest, re.M)]
    assert counts == list(range(counts[0], counts[0] + 4)) and "starts" not in rest
    assert "Breakpoint" not in again and "exited normally" in again


def test_breakpoints_follow_new_runs_at_other_addresses_and_an_exec(c_service):
    Path("requests").write_text("\nx\n")
    *_, first, _, second = gdb(["set disable-randomization off", "set gcwhy preload off",
                                "gc-record", "gc-break --under serve", "ignore 1 99",
                                "run malloc < requests", "info breakpoints",
                                "run malloc < requests", "gc-sites --json"],
                               c_service.command("malloc")[0])
    assert hits(first) == [10]
    assert json.loads(second)["sites"][0]["collections"] == 5
