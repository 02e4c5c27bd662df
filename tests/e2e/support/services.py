"""The same service on each runtime, and `gcwhy record -p` beside it."""

import os
import random
import resource
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support.boehm import LIBGCS, STATIC_LIBGCS
from support.gcwhy import DATABASE, GCWHY, column, gcwhy
from support.ocaml import COMPILERS
from support.processes import TIMEOUT, Process, environment, wait_until
from support.ruby import RUBIES
from support.subjects import OnRuntime

MODES = ["malloc", "threads", "sleep"]
LOCKING_MODES = ["fork", "system", "dlopen"]  # of the service in C
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
# arm64's kernel does not keep what a tracer needs to restart a call such as epoll_wait. So the call
# fails with EINTR if the thread enters it between gcwhy's last look and the stop.
RESTARTS_EVERY_CALL = os.uname().machine != "aarch64"


class Service(OnRuntime):
    @property
    def site(self):
        """The function that serves a request."""
        return {"OCaml": "Service.serve", "Ruby": "Object#serve", "libgc": "serve"}[self.language]

    def command(self, mode):
        if self.language == "libgc":
            return [self.runtime.program("service.c"), mode]
        return [*self.runtime.command("service"), mode]


SERVICES = [*(Service("OCaml", each) for each in COMPILERS),
            *(Service("Ruby", each) for each in RUBIES),
            *(Service("libgc", each) for each in [*LIBGCS, *STATIC_LIBGCS])]


def assert_attach_avoids_locks(libgc, call):
    """The program's main thread waits in `call` with the locks of malloc."""
    with Process(libgc.program("holds_locks.c"), call) as process:
        gcwhy("record", "-p", process.pid, "--force", "--duration", "1ms")
        process.send(signal.SIGUSR1)
        assert process.finish() == 0


def assert_attach_keeps_errors(libgc, may_open_files):
    """errno and dlerror stay the program's, whether or not the recorder can be loaded."""
    with Process(libgc.program("keeps_errors.c")) as process:
        if not may_open_files:
            resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (3, 3))
        gcwhy("record", "-p", process.pid, "--duration", "1ms", status=0 if may_open_files else 1)
        process.send(signal.SIGUSR1)
        assert process.finish() == 0
    assert process.facts["kept"] == {"errno": 1, "dlerror": 1}


def recorded_pids():
    """Empty until the database has its first process."""
    if not Path(f"{DATABASE}-wal").exists():
        return []
    return column("SELECT pid FROM processes ORDER BY id")


def start_recording(pid, *options):
    return subprocess.Popen([str(word) for word in (GCWHY, "record", "-p", pid, *options)],
                            env=environment(), stderr=subprocess.PIPE, text=True)


@contextmanager
def recording(pid, *options, status=0):
    """Records for the length of the block, which Ctrl-C ends."""
    with start_recording(pid, *options) as recorder:
        try:
            wait_until(lambda: recorded_pids() or recorder.poll() is not None)
            yield recorder
        finally:
            recorder.send_signal(signal.SIGINT)
            recorder.said = recorder.communicate(timeout=TIMEOUT)[1]
            print(recorder.said)
        assert recorder.returncode == status


def assert_unharmed(process, may_be_interrupted=False):
    """If gcwhy dies just as it stops a thread, epoll_wait and the like fail with EINTR."""
    process.advance()
    assert process.finish() == 0
    assert process.facts["total"]["failures"] == 0
    if RESTARTS_EVERY_CALL and not may_be_interrupted:
        assert not process.facts["total"].get("interruptions")


def soak(service, mode, env=None):
    """One attach to a new process. Returns the seconds that it took."""
    with Process(*service.command(mode), env=env) as process:
        start = time.monotonic()
        gcwhy("record", "-p", process.pid, "--duration", "1ms")
        seconds = time.monotonic() - start
        assert_unharmed(process)
    return seconds


def soak_with_kills(service, mode, seconds):
    """Kills gcwhy while dlopen runs or soon after, and then at any moment of a snapshot."""
    def kill(delay, *options, after=lambda: True):
        with start_recording(process.pid, "-o", "killed.db", *options) as recorder:
            wait_until(lambda: after() or recorder.poll() is not None)
            time.sleep(delay)
            recorder.kill()
        for leftover in Path().glob("killed.db*"):
            leftover.unlink()

    with Process(*service.command(mode)) as process:
        maps = Path(f"/proc/{process.pid}/maps")
        kill(random.uniform(0, seconds / 2))
        kill(random.choice([0, random.uniform(0, 0.02)]),
             after=lambda: "recorder-late" in maps.read_text())
        kill(random.uniform(0, seconds * 2), "--heap-every", "1ms")
        assert_unharmed(process, may_be_interrupted=True)
    return process.facts["total"].get("interruptions", 0)


def serve(process, request=b"\n"):
    """Sends a service a request, and returns the collections that the service then reports."""
    process.advance(request)
    return process.facts["serve"]["collections"]
