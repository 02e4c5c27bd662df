"""A recording, a live process and a core of one run give the same sites, in the shell and GDB."""

import json
import signal

import pytest

from support.gcwhy import ALL_SITES, DATABASE, RECORDER, SMALL_RING, gdb, report, scalar, sites_of
from support.gcwhy import total, under_record, under_run
from support.processes import Process, facts_in

RINGS = pytest.mark.parametrize("ring", [{}, SMALL_RING], ids=["whole", "wrapped"])


def assert_names_the_culprits(sites, facts):
    for name in ("pairs", "substrings", "hoard", "minor", "compact"):
        assert total(sites, "minor", function=f"Culprits.{name}", line=facts[name]["line"]) \
            == facts[name]["minor"], name
    assert total(sites, "minor") == facts["total"]["minor"]
    assert total(sites, "major") == facts["total"]["major"]


@RINGS
@pytest.mark.portable
def test_recording_pid_and_core_agree(compiler, ring):
    with under_record(compiler.program("culprits"), env=ring) as process:
        live = sites_of("-p", process.pid, status=None)
        core = process.gcore()
        assert process.finish() == 0
    assert_names_the_culprits(live, process.facts)
    assert sites_of(core, status=None) == live
    assert sites_of(DATABASE, status=None) == live


@RINGS
@pytest.mark.portable
def test_a_core_knows_who_triggered_its_collections(compiler, take_core, ring):
    with under_run(compiler.program("culprits"), env=ring) as process:
        core = take_core(process)
    assert_names_the_culprits(report("sites", core)["sites"], process.facts)
    [row] = report("sql", core, "SELECT pid, lost_events FROM processes", status=None)["rows"]
    assert row["pid"] == process.pid
    assert (row["lost_events"] > 0) == bool(ring)


def test_a_wrapped_ring_keeps_the_latest_events_and_says_so(compiler):
    with under_run(compiler.program("culprits"), env=SMALL_RING) as process:
        log = report("log", "-p", process.pid, status=None)
    assert 0 < len(log["collections"]) <= 256
    assert total(log["collections"][-6:], "compactions") == 1
    assert log["notes"] + log["warnings"]


@RINGS
def test_record_keeps_the_sites_of_a_killed_program(compiler, ring):
    with under_record(compiler.program("culprits"), env=ring) as process:
        process.send(signal.SIGKILL)
        assert process.finish() == -signal.SIGKILL
    assert_names_the_culprits(report("sites", DATABASE)["sites"], process.facts)
    assert scalar("SELECT count(*) FROM snapshots") == 0


def test_plain_preloading_with_the_runtimes_default_settings(native):
    settings = {"LD_PRELOAD": str(RECORDER), "OCAMLRUNPARAM": ""}
    with Process(native.program("culprits"), env=settings) as process:
        core = process.core()
    assert_names_the_culprits(report("sites", core)["sites"], process.facts)


@pytest.mark.unsanitized
@RINGS
def test_gdb_agrees_with_the_shell_on_a_process_and_on_its_core(compiler, ring):
    commands = ["gc-sites --json", f'gc-sql --json "{ALL_SITES}"']
    with under_run(compiler.program("culprits"), env=ring) as process:
        expected = report("sites", "-p", process.pid)["sites"], \
            sites_of("-p", process.pid, status=None)
        attached = gdb(commands, "-p", process.pid)
        core = process.core()
    assert_names_the_culprits(expected[0], process.facts)
    for sites, rows in attached, gdb(commands, compiler.executable("culprits"), core):
        assert (json.loads(sites)["sites"], json.loads(rows)["rows"]) == expected


@pytest.mark.unsanitized
def test_gc_record_before_run(compiler):
    commands = ["gc-record", "catch syscall exit_group", "run", "gc-sites --json"]
    *_, output, sites = gdb(commands, "--args", *compiler.command("culprits"))
    assert_names_the_culprits(json.loads(sites)["sites"], facts_in(output))
