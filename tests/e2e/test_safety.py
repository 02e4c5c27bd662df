"""Neither recording nor reading disturbs the program, and no signal leaves its ring unreadable."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, SMALL_RING, gcwhy, report, scalar, total, under_record
from support.gcwhy import refusal, under_run, values_by_name
from support.processes import Process, run, wait_until

LAUNCHERS = pytest.mark.parametrize("launcher", ["record", "run"])


def random_delays(count):
    """In nanoseconds; the longest span hundreds of endless.ml's collections."""
    return random.Random(2).sample(range(2_000_000), count)


def spin(nanoseconds):
    end = time.monotonic_ns() + nanoseconds
    while time.monotonic_ns() < end:
        pass


def assert_history_is_whole(*source):
    """Returns the number of minor collections in the totals."""
    sites = report("sites", *source)["sites"]
    assert total(sites, "minor", function="Endless.collect") >= 1000
    [damaged] = report("sql", *source, """
        SELECT count(*) AS pauses, total(duration_ns NOT BETWEEN 0 AND 60e9
               OR stack_id NOT IN (SELECT id FROM stacks)) AS count FROM pauses""",
                       status=None)["rows"]
    assert damaged["pauses"] > 0 and damaged["count"] == 0
    return total(sites, "minor")


def test_a_stop_at_any_moment_leaves_a_readable_ring(compiler):
    with under_run(compiler.program("endless"), env=SMALL_RING) as process:
        for delay in random_delays(8):
            spin(delay)
            process.send(signal.SIGSTOP)
            wait_until(lambda: process.state == "T")
            recorded = assert_history_is_whole("-p", process.pid)
            counters = report("stats", "-p", process.pid, status=None)["counters"]
            [counted] = values_by_name(counters, ["minor_collections"]).values()
            assert 0 <= counted - recorded <= 1  # one may be under way
            wait_until(lambda: process.state == "T")  # reading must not resume it
            process.send(signal.SIGCONT)


def test_a_kill_at_any_moment_leaves_a_readable_ring(compiler):
    for delay in random_delays(4):
        with under_record(compiler.program("endless"), env=SMALL_RING) as process:
            spin(delay)
            process.send(signal.SIGKILL)
            assert process.finish() == -signal.SIGKILL
        assert assert_history_is_whole(DATABASE) >= scalar("SELECT count(*) FROM collections "
                                                           "WHERE kind = 'minor'")


def test_a_ring_can_be_read_while_it_is_written(native):
    with under_run(native.program("endless"), env=SMALL_RING) as process:
        counts = [total(report("sites", "-p", process.pid)["sites"], "minor") for _ in range(4)]
    assert counts == sorted(counts) and counts[0] >= 1000


def ignore_and_block_some_signals():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])


@LAUNCHERS
def test_arguments_streams_descriptors_signals_and_status_are_unchanged(compiler, launcher):
    command = [compiler.program("surroundings"), "42", "two words", "--json", ""]
    with open(os.devnull) as extra:
        options = {"input": "a line\n", "status": 42, "pass_fds": [extra.fileno()],
                   "preexec_fn": ignore_and_block_some_signals}
        bare = run(*command, **options)
        launched = gcwhy(launcher, "--", *command, **options)
    assert launched.stdout == bare.stdout
    assert launched.stderr.startswith(bare.stderr)
    assert launcher == "record" or launched.stderr == bare.stderr


@LAUNCHERS
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP],
                         ids=lambda number: number.name)
def test_a_signal_to_the_job_ends_it_as_it_would_the_program(debian, launcher, number):
    with Process(GCWHY, launcher, "--", debian.program("culprits"),
                 preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        os.killpg(process.child.pid, number)
        assert process.finish() == -number
    if launcher == "record":
        assert scalar("SELECT sum(minor) FROM gc_sites") == process.facts["total"]["minor"]


def test_the_program_outlives_a_killed_record(debian):
    with under_record(debian.program("lingers")) as process:
        process.child.kill()
        wait_until(lambda: process.child.poll() is not None)
        process.finish()
    assert process.facts["total"]["major"] > 0


@pytest.mark.unsanitized
def test_an_earlier_preload_is_kept(debian):
    with under_run(debian.program("culprits"), env={"LD_PRELOAD": "libutil.so.1"}) as process:
        mappings = Path(f"/proc/{process.pid}/maps").read_text()
    assert "libutil.so.1" in mappings and "libgcwhy-recorder.so" in mappings


def test_the_recorder_does_nothing_in_another_kind_of_program():
    result = gcwhy("run", "--", "cat", "/proc/self/maps")
    assert "libgcwhy-recorder.so" in result.stdout
    assert "memfd" not in result.stdout and result.stderr == ""


@pytest.mark.parametrize("command", ["stats", "stack", "heap", "sites"])
@pytest.mark.portable
def test_a_blocked_system_call_survives_reading(native, command):
    with under_run(native.program("blocked")) as process:
        wait_until(lambda: process.state == "S")
        gcwhy(command, "-p", process.pid)
        assert process.finish() == 0
    assert process.facts["epoll"]["result"] == 1


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["job", "gcwhy"])
def test_a_signal_arrives_once_and_a_closed_pipe_ends(debian, send):
    with under_record(debian.program("signals")) as process:
        send(process.child.pid, signal.SIGUSR1)
        assert process.child.stdout.readline().startswith(b"ready")
        os.kill(process.child.pid, signal.SIGUSR2)  # is passed on after any second SIGUSR1
        assert process.child.stdout.read() == b"fact signals count 1\n"


def test_record_replaces_only_a_finished_database(debian):
    Path("notes.txt").write_text("mine")
    assert "not a gcwhy database" in refusal("record", "-o", "notes.txt", "true")
    assert Path("notes.txt").read_text() == "mine"
    with under_record(debian.program("culprits")):
        wait_until(Path(f"{DATABASE}-wal").exists)
        assert "another recording" in refusal("record", "true")
