"""What the thread that `record -p` borrows finds afterwards, whatever happens during the call."""

import fcntl
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.gcwhy import BUILD, gcwhy
from support.processes import Process, run, wait_until

pytestmark = pytest.mark.portable
VECTORS = ["vectors"] if "sve" in Path("/proc/cpuinfo").read_text().split() else []


@pytest.fixture
def signal_in_dlopen():
    """Copies gcwhy to bin/, and has the kernel send a signal when the copy's recorder is read."""
    shutil.copytree(BUILD / "bin", "bin")
    shutil.copytree(BUILD / "lib", "lib")
    os.mkdir("watched")
    recorder = Path("lib/gcwhy/libgcwhy-recorder-late.so")
    recorder.symlink_to(recorder.rename(f"watched/{recorder.name}").resolve())
    watched = os.open("watched", os.O_RDONLY)
    fcntl.fcntl(watched, fcntl.F_NOTIFY, fcntl.DN_ACCESS)

    def arrange(pid, number):
        fcntl.fcntl(watched, fcntl.F_SETOWN, pid)
        fcntl.fcntl(watched, fcntl.F_SETSIG, number)

    yield arrange
    os.close(watched)


def await_work(process, mode):
    wait_until(lambda: mode == "vectors" or process.state == "S")


def assert_undisturbed(process):
    assert process.finish() == 0
    assert process.facts["thread"] == {"undisturbed": 1}


@pytest.mark.parametrize("mode", ["epoll", "sleep", *VECTORS])
def test_it_goes_on_where_it_was(debian_libgc, mode):
    with Process(debian_libgc.program("borrowed.c"), mode) as process:
        await_work(process, mode)
        gcwhy("record", "-p", process.pid, "--duration", "1ms")
        await_work(process, mode)
        process.send(signal.SIGIO)
        assert_undisturbed(process)


@pytest.mark.parametrize("mode", ["pause", "epoll"])
def test_a_signal_during_the_call_wakes_it(debian_libgc, signal_in_dlopen, mode):
    with Process(debian_libgc.program("borrowed.c"), mode) as process:
        await_work(process, mode)
        signal_in_dlopen(process.pid, signal.SIGIO)
        run("bin/gcwhy", "record", "-p", process.pid, "--duration", "1ms")
        assert_undisturbed(process)


@pytest.mark.parametrize("mode", ["pause", *VECTORS])
def test_it_recovers_if_gcwhy_dies_during_the_call(debian_libgc, signal_in_dlopen, mode):
    with Process(debian_libgc.program("borrowed.c"), mode) as process:
        await_work(process, mode)
        run("bin/gcwhy", "record", "-p", process.pid, status=-signal.SIGKILL,
            preexec_fn=lambda: signal_in_dlopen(os.getpid(), signal.SIGKILL))
        status = Path(f"/proc/{process.pid}/status")
        wait_until(lambda: "SigBlk:\t0000000000000000" in status.read_text())
        assert "recorder-late" in Path(f"/proc/{process.pid}/maps").read_text()
        await_work(process, mode)
        process.send(signal.SIGIO)
        assert_undisturbed(process)
