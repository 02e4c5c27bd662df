"""Reading a heap harms neither the process nor an earlier database, and is never silently wrong."""

import json
import os
import pty
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.gcwhy import GCWHY, gcwhy, refusal, report
from support.processes import TIMEOUT, Process, environment, wait_until

SNAPSHOTS = int(os.environ.get("GCWHY_SNAPSHOTS", 17))  # for each of six compilers


def is_whole(process):
    """Whether the snapshot says so; if it does, it must be right."""
    result = gcwhy("top", "-p", process.pid, "--limit", 0, "--json", status=None)
    if result.returncode:
        assert result.returncode == 3 or "compacted" in result.stderr, result.stderr
        return False
    holders = [row for row in json.loads(result.stdout)["holders"] if row["exact"]]
    table = sum(row["retained_size"] for row in holders if row["name"].startswith("Store field 0"))
    others = sum(row["retained_size"] for row in holders if row["name"].startswith("Busy"))
    assert table == process.facts["table"]["bytes"]
    assert others <= process.facts["entry"]["bytes"] + 4096  # the next entry, and one array
    return True


def test_a_snapshot_at_any_moment_is_right_or_says_that_it_is_partial(compiler):
    moments = random.Random(3)
    whole = 0
    with Process(compiler.program("busy")) as process:
        for _ in range(SNAPSHOTS):
            time.sleep(moments.uniform(0, 0.02))
            process.send(signal.SIGSTOP)  # or gcwhy would choose its own moment
            wait_until(lambda: process.state == "T")
            whole += is_whole(process)
            process.send(signal.SIGCONT)
        assert whole > 0 and is_whole(process)
    print(f"{compiler}: {whole} of {SNAPSHOTS} were whole")


def test_a_copy_that_does_not_fit_goes_to_a_file_or_is_refused(debian):
    with Process(debian.program("big_heap"), "table", 200_000) as process:
        expected = report("top", "-p", process.pid)
        answer = report("top", "-p", process.pid, "--memory", "1M", env={"TMPDIR": "/var/tmp"})
        assert answer["holders"] == expected["holders"] and "/var/tmp" in answer["notes"][-1]
        message = refusal("top", "-p", process.pid, "--memory", "1M", env={"TMPDIR": "/dev/shm"})
        assert "would not fit" in message and "TMPDIR" in message
        assert process.finish() == 0


def test_a_mapped_file_is_counted_but_not_read(native):
    with Process(native.program("mapped")) as process:
        [holder, *_] = report("top", "-p", process.pid)["holders"]
        resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    assert holder["retained_external_size"] == 300_000_000 and resident_pages < 10_000


def start(*arguments, **options):
    return subprocess.Popen([GCWHY, *map(str, arguments)], env=environment(),
                            **{"stdout": subprocess.DEVNULL, **options})


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=lambda number: number.name)
def test_the_process_resumes_whatever_happens_to_gcwhy(debian, number):
    with Process(debian.program("heartbeat"), 256) as process:
        with start("heap", "-p", process.pid) as reader:
            wait_until(lambda: process.state == "t" or reader.poll() is not None)
            reader.send_signal(number)
            process.advance()
            reader.kill()


@pytest.fixture
def exporting(debian):
    """A process whose export takes a while, and an earlier database with its bytes."""
    with Process(debian.program("big_heap"), "table", 2_000_000) as process:
        with Process(debian.program("leaks"), "table") as small:
            gcwhy("export", "-p", small.pid, "-o", "heap.db")
        before = Path("heap.db").read_bytes()
        yield ["export", "-p", process.pid, "-o", "heap.db", "--append"]
        assert process.finish() == 0
    assert Path("heap.db").read_bytes() == before and os.listdir() == ["heap.db"]


def test_ctrl_c_stops_an_export_that_shows_progress(exporting):
    terminal, screen = pty.openpty()

    def take_terminal():
        os.close(os.open(os.ttyname(screen), os.O_RDWR))
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start(*exporting, stderr=screen, start_new_session=True, preexec_fn=take_terminal) as job:
        os.close(screen)
        assert b"%" in os.read(terminal, 1000)
        os.write(terminal, b"\x03")
        assert job.wait(TIMEOUT) == -signal.SIGINT
    os.close(terminal)


def test_an_export_that_fails_leaves_the_database(exporting):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20 << 20, 20 << 20))

    assert "heap.db" in refusal(*exporting, preexec_fn=limit_files)
    for megabytes in (1, 20, 150, 250):  # no room for the copy, the graph, or SQLite's sorting
        message = refusal(*exporting, f"--memory={megabytes}M", env={"TMPDIR": "/dev/shm"})
        assert "not fit" in message


@pytest.mark.unsanitized
def test_ctrl_c_stops_an_export_in_gdb(exporting):
    commands = ["-ex", "gc-export -o heap.db --append", "-ex", "echo still here"]
    with start("gdb", "-nx", "-batch", "-p", exporting[2], *commands, stdout=subprocess.PIPE,
               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as debugger:
        wait_until(lambda: len(os.listdir()) > 1)
        debugger.send_signal(signal.SIGINT)
        output = debugger.communicate(timeout=TIMEOUT)[0]
    assert b"still here" in output and b"Wrote" not in output
