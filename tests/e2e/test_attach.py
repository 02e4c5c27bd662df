"""`record -p` on a process that is running already."""

import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, column, gcwhy, query, refusal, report, scalar, under_run
from support.processes import Process, run, wait_until
from support.services import (JEMALLOC, LOCKING_MODES, MODES, assert_attach_avoids_locks,
                              assert_attach_keeps_errors, assert_unharmed, recorded_pids, recording,
                              serve, soak, soak_with_kills, start_recording)

FUTEX = {"x86_64": "202", "aarch64": "98"}[os.uname().machine]  # in /proc/PID/syscall


def collections_under(function, pid):
    rows = report("sites", DATABASE, "--process", pid, "--under", function)["sites"]
    return sum(row["collections"] for row in rows)


def test_exports_from_before_and_after_an_attach_are_of_one_process(c_service):
    with Process(*c_service.command("sleep")) as process:
        export = ["export", "-p", process.pid, "-o", "both.db", "--append"]
        gcwhy(*export)
        with recording(process.pid):
            expected = serve(process)
        gcwhy(*export)
    assert column("SELECT pid FROM processes", database="both.db") == [process.pid]
    assert scalar("SELECT count(*) FROM snapshots", database="both.db") == 2
    assert scalar("SELECT count(*) FROM collections", database="both.db") == expected


@pytest.mark.portable
def test_an_idle_process_is_recorded_from_the_attach_on(service):
    with Process(*service.command("sleep")) as process:
        serve(process)
        with recording(process.pid) as recorder:
            expected = serve(process)
            assert process.finish() == 0
            recorder.wait()
    assert collections_under(service.site, process.pid) == expected
    assert query("SELECT pid, lost_events, times_are_lower_bounds FROM processes") == [
        {"pid": process.pid, "lost_events": 0, "times_are_lower_bounds": 0}]
    assert report("stats", DATABASE)["counters"]
    assert service.site in recorder.said


def test_it_can_be_repeated_and_loads_one_recorder(debian_service):
    with Process(*debian_service.command("sleep")) as process:
        expected = 0
        for _ in range(2):
            with recording(process.pid):
                expected += serve(process)
            expected += serve(process)
        gcwhy("record", "-p", process.pid, "--duration", "0.01")
        assert collections_under(debian_service.site, process.pid) == expected
        assert Path(f"/proc/{process.pid}/maps").read_text().count("gcwhy-ring") == 1
        assert_unharmed(process)


def test_a_recorder_that_is_there_is_drained_with_its_history(debian_service):
    with under_run(*debian_service.command("sleep")) as process:
        expected = serve(process)
        with recording(process.pid) as recorder:
            expected += serve(process)
            assert "recorder-late" not in Path(f"/proc/{process.pid}/maps").read_text()
            assert process.finish() == 0
            recorder.wait()
    assert collections_under(debian_service.site, process.pid) == expected


def test_a_forked_child_has_only_its_own_history(debian_service):
    with Process(*debian_service.command("sleep")) as process, recording(process.pid):
        in_parent = serve(process)
        process.advance(b"f")
    child = process.facts["child"]["pid"]
    assert query("SELECT pid FROM processes WHERE parent_pid = ?", process.pid) == [{"pid": child}]
    assert collections_under(debian_service.site, process.pid) == in_parent
    assert collections_under(debian_service.site, child) == process.facts["serve"]["collections"]


@pytest.mark.parametrize("request_", [b"x", b"s"], ids=["exec", "spawn"])
def test_a_new_program_is_followed(c_service, request_):
    with Process(*c_service.command("sleep")) as process, recording(process.pid):
        first = process.pid
        process.advance(request_)
        wait_until(lambda: len(recorded_pids()) == 2)
        expected = serve(process)
    assert "1 or more" in gcwhy("sites", DATABASE, status=3).stderr  # libgc's at its start
    assert column("SELECT pid FROM processes ORDER BY id") == [first, process.pid]
    assert column("SELECT collections FROM gc_sites WHERE process_id = 2") == [expected]


def test_children_that_are_there_already_are_recorded(c_service):
    with Process(*c_service.command("sleep")) as process:
        parent = process.pid
        process.advance(b"s")
        gcwhy("record", "-p", parent, "--duration", "1ms")
    assert column("SELECT pid FROM processes ORDER BY id") == [parent, process.pid]


@pytest.mark.parametrize("mode", MODES[:2])
def test_a_busy_process_is_unharmed(service, mode):
    soak(service, mode)


@pytest.mark.parametrize("allocator", [None, JEMALLOC], ids=["glibc", "jemalloc"])
@pytest.mark.parametrize("mode", LOCKING_MODES)
def test_a_process_whose_c_library_holds_locks_is_unharmed(c_service, mode, allocator):
    soak(c_service, mode, allocator)


@pytest.mark.parametrize("call", ["fork", "malloc_stats"])
def test_a_thread_that_waits_with_the_locks_of_malloc_is_not_borrowed(debian_libgc, call):
    for _ in range(5 if call == "fork" else 1):
        assert_attach_avoids_locks(debian_libgc, call)


@pytest.mark.parametrize("may_open_files", [True, False], ids=["loads", "fails"])
def test_errno_and_dlerror_stay_the_programs(debian_libgc, may_open_files):
    assert_attach_keeps_errors(debian_libgc, may_open_files)


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", MODES)
def test_killing_gcwhy_at_any_moment_leaves_the_program_running(debian_service, mode):
    random.seed(mode)
    seconds = soak(debian_service, mode)
    for _ in range(3):
        soak_with_kills(debian_service, mode, seconds)


def test_without_a_safe_point_it_is_left_untouched(debian_libgc):
    with Process(debian_libgc.program("in_handler.c")) as process:
        maps = Path(f"/proc/{process.pid}/maps")
        before = maps.read_text()
        assert "untouched" in refusal("record", "-p", process.pid)
        assert maps.read_text() == before and not Path(DATABASE).exists()
        assert process.finish() == 0


def test_a_blocked_write_is_not_cut_short(debian_ruby):
    script = """require "io/nonblock"
        reader, writer = IO.pipe
        writer.nonblock = false
        write = Thread.new { writer.syswrite("x" * 1_000_000) }
        reader.wait_readable
        Probe.ready
        Thread.new { reader.read }
        Probe.fact("write", "bytes", write.value)"""
    with Process(*debian_ruby.evaluate(script, options=["-rio/wait"])) as process:
        with start_recording(process.pid, "--duration", "1ms") as recorder:
            with pytest.raises(subprocess.TimeoutExpired):
                recorder.wait(0.5)
            recorder.kill()
        assert process.finish() == 0
    assert process.facts["write"]["bytes"] == 1_000_000


def test_collections_in_a_long_c_call_of_ruby_are_counted_as_unseen(debian_ruby):
    Path("spin.c").write_text(r"""#include <stdio.h>
        #include <unistd.h>
        void rb_gc(void);
        void Init_spin(void) {
            for (char byte; dprintf(1, "ready %d\n", getpid()) && read(0, &byte, 1) > 0;)
                rb_gc();
        }""")
    run("cc", "-shared", "-fPIC", "spin.c", "-o", "spin.so")
    with Process(debian_ruby.executable, "-r./spin.so", "-e", "") as process:
        with recording(process.pid) as recorder:
            for _ in range(3):
                process.advance()
    assert scalar("SELECT unseen_collections FROM processes") == 3
    assert "long call" in recorder.said


def test_domains_that_are_nearly_always_collecting(multicore):
    program = multicore.compile("domains", b"""let is_ending = Atomic.make false
        let work () = while not (Atomic.get is_ending) do ignore (Probe.keep (ref 0)) done
        let () = let domains = List.init 3 (fun _ -> Domain.spawn work) in
          Probe.wait (); Atomic.set is_ending true; List.iter Domain.join domains""")
    with Process(program) as process:
        with recording(process.pid):
            wait_until(lambda: scalar("SELECT count(*) FROM collections") > 10)
        assert process.finish() == 0
    assert scalar("SELECT unseen_collections FROM processes") == 0


def test_a_stopped_process_stays_stopped(c_service):
    with Process(*c_service.command("sleep")) as process:
        process.send(signal.SIGSTOP)
        wait_until(lambda: process.state == "T")
        assert "kill -CONT" in refusal("record", "-p", process.pid)
        assert process.state == "T"


def test_frames_are_named_though_the_executable_was_replaced(debian):
    shutil.copy(debian.program("service"), "service")
    with Process("./service", "sleep") as process:
        os.unlink("service")
        shutil.copy(debian.program("culprits"), "service")
        with recording(process.pid) as recorder:
            expected = serve(process)
            process.send(signal.SIGKILL)
            recorder.wait()
    assert scalar("SELECT sum(collections) FROM gc_sites WHERE function = 'Service.serve'") \
        == expected


def test_a_ruby_with_a_ractor_is_unharmed(ruby):
    script = """Warning[:experimental] = false
        Ractor.new { loop { Array.new(1000) { Object.new } } }
        Probe.ready
        10.times { Ractor.new { Array.new(50_000) { Object.new } }; GC.start }"""
    with Process(*ruby.evaluate(script)) as process:
        result = gcwhy("record", "-p", process.pid, "--duration", "1ms", status=None)
        assert result.returncode == 0 or "Ractor" in result.stderr
        assert process.finish() == 0


@pytest.mark.parametrize("arguments, cause", [
    (["-p", "1", "true"], "either"), (["--duration", "1", "true"], "-p PID"),
    (["-p", "1", "--no-gc"], "gcwhy run"), (["--heap-every", "0", "true"], "1ms"),
    (["--max-size", "1K", "true"], "512K")])
def test_wrong_usage(arguments, cause):
    assert cause in refusal("record", *arguments, status=2)


def test_a_static_program_is_pointed_to_gdb(static_libgc):
    with Process(static_libgc.program("service.c", flags=["-static"]), "sleep") as process:
        assert "gc-record" in refusal("record", "-p", process.pid)
        assert_unharmed(process)


def test_no_thread_is_borrowed_while_fork_waits_for_it(debian_libgc):
    with Process(debian_libgc.program("blocks_fork.c")) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(lambda: [each.read_text().split()[0] for each in tasks.glob("*/syscall")]
                   .count(FUTEX) == 2)
        assert "untouched" in refusal("record", "-p", process.pid)
        assert process.finish() == 0
