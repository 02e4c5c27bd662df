"""A recorded program exits without waiting for gcwhy, and its last counters are still recorded."""

import os
import signal
from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, gcwhy, query, record, report, scalar, under_record,
                           under_run, values_by_name)
from support.processes import facts_in, run, wait_until
from support.services import recording

TUNED = {"OCAMLRUNPARAM": "s=32k,o=150", "RUBY_GC_HEAP_GROWTH_FACTOR": "1.5",
         "RUBY_GC_HEAP_FREE_SLOTS": "5000", "GC_INITIAL_HEAP_SIZE": "2M",
         "GC_FREE_SPACE_DIVISOR": "4", "GC_MAXIMUM_HEAP_SIZE": "1G"}


def has_ended(pid):
    status = Path(f"/proc/{pid}/status")
    return "State:\tZ" in status.read_text()


@pytest.mark.unsanitized
def test_no_exit_waits_for_a_reply(tool, debian_service):
    gcwhy("record", "--", tool("strace"), "-f", "-qq", "-o", "trace", "-e", "connect,recvfrom",
          *debian_service.command("sleep"), input="f")
    trace = Path("trace").read_text()
    assert trace.count("connect(") == 2 and "recvfrom(" not in trace


def test_what_happens_while_gcwhy_is_stopped_is_recorded(debian_service):
    with under_record(*debian_service.command("sleep")) as process:
        os.kill(process.child.pid, signal.SIGSTOP)
        process.advance(b"f")
        process.child.stdin.close()
        wait_until(lambda: has_ended(process.pid))
        os.kill(process.child.pid, signal.SIGCONT)
        assert process.child.wait() == 0
    child = process.facts["child"]["pid"]
    sites = report("sites", DATABASE, "--process", child, "--under", debian_service.site)["sites"]
    assert sum(row["collections"] for row in sites) == process.facts["serve"]["collections"]
    assert report("stats", DATABASE, "--process", process.pid)["counters"]


def test_a_ring_that_is_read_in_memory_is_handed_over_at_the_exit(debian_service):
    with under_run(*debian_service.command("sleep")) as process, recording(process.pid) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        process.advance()
        assert process.finish() == 0
        recorder.send_signal(signal.SIGCONT)
        recorder.wait()
    sites = report("sites", DATABASE, "--under", debian_service.site)["sites"]
    assert sum(row["collections"] for row in sites) == process.facts["serve"]["collections"]
    assert report("stats", DATABASE)["counters"]


def test_a_ring_that_is_lost_with_its_process_is_reported(c_service):
    with under_run(*c_service.command("sleep")) as process, recording(process.pid) as recorder:
        process.send(signal.SIGKILL)
        recorder.wait()
    [warning] = report("sites", DATABASE, status=3)["warnings"]
    assert "last read" in warning


def test_the_recorder_and_the_reader_give_the_same_settings_and_kinds_of_counter(service):
    """With --heap, gcwhy reads them from the process's memory."""
    def figures(*options):
        gcwhy("record", *options, "--", *service.command("sleep"), input="\n", env=TUNED)
        return (query("SELECT * FROM settings ORDER BY name"),
                query("SELECT name, unit, exact FROM counters WHERE name NOT LIKE 'marked%'"
                      " ORDER BY name"))

    settings, counters = figures()
    assert (settings, counters) == figures("--heap")
    assert "environment" in {row["origin"] for row in settings}


def test_the_last_counters_of_ruby(ruby):
    facts = record(*ruby.evaluate("""20.times { Array.new(10_000) { "" } }
        GC.disable
        at_exit { GC.stat.each { |name, value| Probe.fact("stat", name, value) } }"""))["stat"]
    steady = ["count", "minor_gc_count", "major_gc_count", "total_freed_objects", "old_objects"]
    stats = report("stats", DATABASE)
    assert values_by_name(stats["counters"], steady) == {name: facts[name] for name in steady}
    assert values_by_name(stats["settings"], ["disabled"]) == {"disabled": 1}


def test_the_last_counters_of_ocaml_include_a_domain_that_has_ended(multicore):
    program = multicore.compile("ended", b"""let work () =
          for _ = 1 to 100_000 do ignore (Sys.opaque_identity (ref 0)) done
        let () = Domain.join (Domain.spawn work); work ()""")
    record(program)
    assert 400_000 < scalar("SELECT value FROM counters WHERE name = 'minor_words'") < 410_000


def test_an_ocaml_runtime_that_frees_itself_at_the_exit_is_unharmed(compiler):
    command = [compiler.program("culprits")]
    options = {"env": {"OCAMLRUNPARAM": "s=32k,c=1", "MALLOC_PERTURB_": "165"}}
    bare = facts_in(run(*command, **options).stdout)
    assert record(*command, **options)["total"] == bare["total"]


@pytest.mark.parametrize("domains", [0, 1])
def test_an_ocaml_runtime_that_its_host_shuts_down_is_unharmed(multicore, domains):
    if not multicore.is_native:
        pytest.skip("in bytecode, caml_shutdown would unload the stub that calls it")
    program = multicore.compile("shut_down", f"""let () =
          for _ = 1 to {domains} do ignore (Domain.spawn (fun () -> Unix.sleep 100)) done;
          Unix.sleepf 0.1; Gc.minor (); Probe.shut_down ()""".encode())
    record(program)
    assert scalar("SELECT count(*) FROM collections") > 0


def test_the_last_counters_of_ocaml_include_a_domain_that_still_runs(multicore):
    program = multicore.compile("running", b"""let kept = Atomic.make []
        let work () = Atomic.set kept (List.init 1_000_000 Fun.id); Gc.minor (); Unix.sleep 100
        let () = ignore (Domain.spawn work);
          while Atomic.get kept = [] do Domain.cpu_relax () done; Gc.minor ()""")
    record(program)
    assert scalar("SELECT heap_size FROM snapshots") > 3 * 8 * 1_000_000
    assert query("SELECT value >= 3e6 AS is_whole, exact FROM counters"
                 " WHERE name = 'minor_words'") == [{"is_whole": 1, "exact": 0}]
