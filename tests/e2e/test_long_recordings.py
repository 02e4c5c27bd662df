"""What `record` does for a service: snapshots, resident memory, a bound on size, and workers."""

import http.client
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, GCWHY, column, gcwhy, query, report, scalar, total,
                           under_record)
from support.processes import TIMEOUT, Process, environment, facts_in, wait_until
from support.services import assert_unharmed, recorded_pids, recording

HEAPS = "SELECT count(*) FROM snapshot_parts WHERE part = 'heap'"
MEGABYTE = 1 << 20

GROWS = """class Leak; end
    $kept = []
    3.times { Probe.ready; 20.times { $kept << Leak.new << "x" * 2_000_000 }; GC.start }
    Probe.fact("total", "resident", File.read("/proc/self/statm").split[1].to_i * 4096)
    Probe.ready"""


def leaks_in_snapshots():
    return column("SELECT count FROM heap_by_type WHERE type = 'Leak' ORDER BY snapshot_id")


def test_heap_adds_a_snapshot_at_the_exit(service):
    gcwhy("record", "--heap", "--", *service.command("sleep"), input="\n")
    assert scalar(HEAPS) == 1 and query("SELECT * FROM omissions") == []
    assert report("top", DATABASE)["holders"]
    assert report("stats", DATABASE)["counters"] and report("sites", DATABASE)["sites"]
    assert not Path(f"{DATABASE}-wal").exists()


def test_heap_adds_a_snapshot_when_an_attach_ends(debian_ruby):
    with Process(*debian_ruby.evaluate(GROWS)) as process:
        with recording(process.pid, "--heap"):
            process.advance()
        assert process.finish() == 0
    assert leaks_in_snapshots() == [20]


def test_a_program_that_is_killed_leaves_no_last_snapshot_and_that_is_said(debian_ruby):
    result = gcwhy("record", "--heap", "--", *debian_ruby.evaluate("Process.kill(9, $$)"),
                   status=-signal.SIGKILL)
    assert "--heap-at" in result.stderr and scalar(HEAPS) == 0


def test_heap_every_shows_growth_while_it_is_queried(debian_ruby):
    with Process(GCWHY, "record", "--heap-every", "0.05", *debian_ruby.evaluate(GROWS)) as process:
        wait_until(recorded_pids)
        for count in (20, 40):
            process.advance()
            wait_until(lambda: count in leaks_in_snapshots())
        assert process.finish() == 0
    assert "Leak" in gcwhy("diff", DATABASE, "--limit", "0", status=None).stdout
    assert scalar("SELECT lost_events FROM processes") == 0


def test_processes_take_turns_at_snapshots(debian_ruby):
    script = "3.times { fork { GC.start; sleep } }; Probe.ready"
    with Process(GCWHY, "record", "--heap-every", "1ms", *debian_ruby.evaluate(script)):
        wait_until(lambda: len(recorded_pids()) == 4 and scalar(
            "SELECT count(DISTINCT process_id) FROM snapshots") == 4)
        assert max(column("SELECT count(*) FROM snapshots GROUP BY process_id")) <= 3


def test_heap_at_takes_one_snapshot_that_outlives_a_kill(debian_ruby):
    with Process(GCWHY, "record", "--heap-at", "110M", *debian_ruby.evaluate(GROWS)) as process:
        process.advance()
        wait_until(recorded_pids)
        assert scalar(HEAPS) == 0
        process.advance()
        process.advance()
        wait_until(lambda: scalar(HEAPS))
        process.send(signal.SIGKILL)
        process.finish()
    [size] = column("SELECT resident_size FROM snapshots")
    assert size > 110 * MEGABYTE and leaks_in_snapshots()[0] > 40


def test_the_log_has_the_resident_size(debian_ruby):
    with under_record(*debian_ruby.evaluate(GROWS + "; GC.start")) as process:
        for _ in range(3):
            process.advance()
        size = process.facts["total"]["resident"]
        wait_until(lambda: recorded_pids()
                   and scalar("SELECT max(resident_size) FROM memory_samples") > size * 0.99)
        process.finish()
    sizes = [row["resident_size"] for row in report("log", DATABASE)["collections"]]
    assert sizes[0] < size / 2 and sizes[-1] == pytest.approx(size, rel=0.05)
    assert "resident" in gcwhy("log", DATABASE, "--limit", "1").stdout


def test_max_size_drops_the_oldest_events_and_keeps_the_totals(debian):
    program = debian.compile("many", b"""open Probe
        let () = for i = 1 to 15_000 do ignore (keep (ref i)); Gc.minor () done;
          report_counts "total" """)
    facts = facts_in(gcwhy("record", "--max-size", "512K", program).stdout)
    assert MEGABYTE / 4 < os.path.getsize(DATABASE) <= MEGABYTE / 2
    assert scalar("SELECT sum(minor) FROM gc_sites") == facts["total"]["minor"]
    kept = scalar("SELECT (SELECT count(*) FROM collections) + (SELECT count(*) FROM pauses)")
    assert scalar("SELECT lost_events FROM processes") + kept == \
        scalar("SELECT sum(collections + pauses) FROM gc_sites")
    [ids] = query("SELECT max(id) AS last, max(id) - min(id) + 1 - count(*) AS gaps FROM pauses")
    assert ids == {"last": scalar("SELECT sum(pauses) FROM gc_sites"), "gaps": 0}
    assert "--max-size" in " ".join(report("pauses", DATABASE)["notes"])


def test_the_database_of_a_killed_gcwhy_opens(debian_service):
    with Process(*debian_service.command("sleep")) as process:
        with recording(process.pid, status=-signal.SIGKILL) as recorder:
            process.advance()
            expected = process.facts["serve"]["collections"]
            wait_until(lambda: scalar("SELECT sum(collections) FROM gc_sites") == expected)
            recorder.kill()
        assert_unharmed(process)
    assert total(report("sites", DATABASE, status=3)["sites"], "collections") == expected


@contextmanager
def write_lock():
    """As a user holds it who has begun to change the database."""
    wait_until(recorded_pids)
    with closing(sqlite3.connect(DATABASE, timeout=TIMEOUT, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        connection.execute("CREATE TABLE my_notes (text)")
        yield
        connection.execute("COMMIT")


def served(service):
    return scalar("SELECT sum(collections) FROM gc_functions WHERE function = ?", service.site)


def test_a_recording_resumes_after_a_users_write_lock(debian_service):
    with Process(GCWHY, "record", "--heap", *debian_service.command("sleep")) as process:
        expected = 0
        with write_lock():
            # Under --heap a child's exit waits for gcwhy, which then tries to write.
            for request in b"\n", b"f", b"f", b"\n":
                process.advance(request)
                expected += process.facts["serve"]["collections"]
        wait_until(lambda: served(debian_service) == expected and scalar(HEAPS) == 2)
        assert process.finish() == 0
    assert column("SELECT lost_events FROM processes") == [0, 0, 0]
    assert scalar(HEAPS) == 3 and report("sites", DATABASE)["warnings"] == []


def test_the_end_of_a_recording_waits_for_a_write_lock_and_says_so(debian_service):
    with Process(*debian_service.command("sleep")) as process, recording(process.pid) as recorder:
        with write_lock():
            process.advance()
            assert process.finish() == 0
            assert f"has locked {DATABASE}" in recorder.stderr.readline()
        recorder.wait(TIMEOUT)
    assert served(debian_service) == process.facts["serve"]["collections"]
    assert report("stats", DATABASE)["counters"]


def test_what_waits_for_a_write_lock_is_bounded_and_the_rest_is_counted(debian):
    program = debian.compile("floods", b"""open Probe
        let () = announce (); ignore (read_line ());
          for i = 1 to 260_000 do ignore (keep (ref i)); Gc.minor () done;
          report_counts "total" """)
    with under_record(program, env={"GCWHY_RING_EVENTS": str(1 << 20)},
                      stderr=subprocess.PIPE) as process:
        with write_lock():
            process.child.stdin.write(b"\n")
            assert b"has locked" in process.child.stderr.readline()
        assert b"some individual events were lost" in process.child.stderr.read()
        assert process.finish() == 0
    assert scalar("SELECT sum(minor) FROM gc_sites") == process.facts["total"]["minor"]
    kept = scalar("SELECT (SELECT count(*) FROM collections) + (SELECT count(*) FROM pause_events)")
    [lost] = column("SELECT lost_events FROM processes WHERE lost_events = gap_events")
    assert lost > 0 and lost + kept == scalar("SELECT sum(collections + pauses) FROM gc_sites")


def test_processes_that_cannot_wait_for_a_write_lock_are_counted(debian):
    program = debian.compile("spawns", b"""open Probe
        let () = announce (); ignore (read_line ());
          for i = 1 to 205 do
            if Unix.fork () = 0 then (ignore (keep (ref i)); Gc.minor (); Unix._exit 0);
            ignore (Unix.wait ())
          done""")
    with under_record(program, stderr=subprocess.PIPE) as process:
        with write_lock():
            process.child.stdin.write(b"\n")
            assert b"has locked" in process.child.stderr.readline()
        assert process.finish() == 0
    assert scalar("SELECT count(*) FROM processes") == 1 + 200
    assert "5 processes were not recorded" in gcwhy("sites", DATABASE, status=3).stderr


def test_what_left_the_ring_before_an_attach_is_no_gap(debian):
    with Process(GCWHY, "run", debian.program("culprits"),
                 env={"GCWHY_RING_EVENTS": "64"}) as process:
        gcwhy("record", "-p", process.pid, "--duration", "1ms")
    pauses = report("pauses", DATABASE)
    assert "ring buffer was full" in pauses["notes"][0]
    assert not pauses["summary"]["wall_share_is_lower_bound"]


def test_both_workers_of_puma_have_their_sites(debian_ruby):
    Path("config.ru").write_text("""
        def handle = (GC.start; $$.to_s)
        run ->(_) { [200, {}, [handle]] }""")
    command = [GCWHY, "record", "--", "puma", "-w", "2", "-t", "1:1", "-b", "tcp://127.0.0.1:0"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while said.count("booted") < 2:
                said += server.stdout.readline() or pytest.fail(said)
            port = int(re.search(r"127.0.0.1:(\d+)", said)[1])
            workers = set()

            def both_have_answered():
                connection = http.client.HTTPConnection("127.0.0.1", port)
                connection.request("GET", "/", headers={"Connection": "close"})
                workers.add(int(connection.getresponse().read()))
                return len(workers) == 2

            wait_until(both_have_answered)
        finally:
            server.terminate()
    assert workers == set(column("""SELECT pid FROM gc_sites JOIN processes ON id = process_id
                                    WHERE function LIKE '%handle'"""))
