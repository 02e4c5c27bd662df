"""Runs test programs, follows what they say through their Probe, and takes their cores."""

import ctypes
import os
import re
import resource
import select
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from support.ocaml import runtime_parameters

# In seconds; only a hang reaches it. An emulated machine needs more.
TIMEOUT = int(os.environ.get("GCWHY_TEST_TIMEOUT", 120))
SANITIZER_OPTIONS = "exitcode=99"  # their default is gcwhy's own status for "could not"


def environment(extra=None):
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("OCAML", "CAML", "RUBY", "GEM_", "GC_", "DEBUGINFOD"))}
    sanitizers = {"ASAN_OPTIONS": SANITIZER_OPTIONS, "UBSAN_OPTIONS": SANITIZER_OPTIONS}
    return {**inherited, **sanitizers, **runtime_parameters(), **(extra or {})}


def run(*command, env=None, status=0, input="", timeout=TIMEOUT, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    result = subprocess.run([str(word) for word in command], env=environment(env), input=input,
                            capture_output=True, text=True, errors="surrogateescape",
                            timeout=timeout, **options)
    assert status in (None, result.returncode), \
        f"{result.args} ended with {result.returncode}:\n{result.stdout[-2000:]}{result.stderr}"
    return result


def facts_in(output):
    facts = defaultdict(dict)
    for subject, name, number in re.findall(r"^fact (\S+) (\S+) (-?\d+)$", output, re.M):
        facts[subject][name] = int(number)
    return dict(facts)


def wait_until(condition):
    """For what a program cannot announce, such as being inside a system call."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the process never reached the expected state"
        os.sched_yield()


def prctl(option, argument):
    return ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (argument, 0, 0, 0)))


def kernel_writes_cores():
    """Whether a crash leaves a file named core or core.* in the working directory."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    return pattern.startswith("core") and "/" not in pattern and limit == resource.RLIM_INFINITY


class Process:
    """A command that has said "ready". `pid` is the test program's, even under `gcwhy record`."""

    def __init__(self, *command, env=None, **options):
        self.output = ""
        self.pid = None
        self.child = subprocess.Popen([str(word) for word in command], env=environment(env),
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                                      start_new_session=True, **options)

    def __enter__(self):
        try:
            self._await_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
        self.child.stdin.close()
        self.child.stdout.close()
        self.child.wait()

    def _await_ready(self):
        while True:
            assert select.select([self.child.stdout], [], [], TIMEOUT)[0], "the program hangs"
            line = self.child.stdout.readline().decode()
            assert line, f"the program ended before it was ready:\n{self.output}"
            self.output += line
            if line.startswith("ready "):
                self.pid = int(line.split()[1])
                return

    @property
    def facts(self):
        return facts_in(self.output)

    @property
    def state(self):
        """The kernel's letter: R running, S sleeping, T stopped."""
        return self._stat()[0]

    @property
    def user_ticks(self):
        return int(self._stat()[11])

    def _stat(self):
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()

    def send(self, signal_number):
        os.kill(self.pid, signal_number)

    def advance(self, request=b"\n"):
        """Lets the program run on to its next "ready"."""
        self.child.stdin.write(request)
        self._await_ready()

    def finish(self):
        """Lets the program run to its end, and returns the command's exit status."""
        self.output += self.child.communicate(timeout=TIMEOUT)[0].decode()
        return self.child.returncode

    def gcore(self):
        run("gdb", "-nx", "-batch", "--readnever", "-p", self.pid, "-ex", "gcore gcore.core")
        return Path("gcore.core")

    def crash(self, signal_number=signal.SIGTRAP):
        """Ends the program, and returns the kernel's core. No runtime handles SIGTRAP."""
        self._allow_core()
        self.send(signal_number)
        assert self.child.wait(TIMEOUT) == -signal_number
        return self._kernel_core()

    def run_to_crash(self):
        """Lets a program go on that crashes by itself, and returns the kernel's core."""
        self._allow_core()
        assert self.finish() < 0
        return self._kernel_core()

    def _allow_core(self):
        resource.prlimit(self.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)

    def _kernel_core(self):
        [core] = Path().glob("core*")
        return core

    def core(self):
        """A core by the quickest means, which may end the program."""
        return self.crash() if kernel_writes_cores() else self.gcore()
