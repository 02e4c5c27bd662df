"""The GDBs under test. `gcwhy gdb` runs the one that is first on the PATH."""

import json
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.builds import CACHE
from support.processes import environment, facts_in


@dataclass(frozen=True)
class Debugger:
    version: str
    prefix: Path

    def __str__(self):
        return f"gdb-{self.version}"

    @property
    def is_installed(self):
        return (self.prefix / "bin" / "gdb").exists()


DEBIAN_GDB = Debugger("13", Path("/usr"))
NEWEST_GDB = Debugger("18.1", CACHE / "gdb-18.1")


def run_with_facts(command):
    """GDB's command to run that, with its output in a file for `facts`."""
    return f"run {shlex.join(map(str, command[1:]))} > facts"


def facts():
    return facts_in(Path("facts").read_text())


def json_lines(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


@contextmanager
def gdbserver(*command):
    """Yields GDB's command to connect, and the server, whose stdout is the program's."""
    with subprocess.Popen(["gdbserver", "--once", "127.0.0.1:0", *map(str, command)], text=True,
                          env=environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as server:
        try:
            listening = next(line for line in server.stderr if line.startswith("Listening"))
            yield f"target remote 127.0.0.1:{listening.split()[-1]}", server
        finally:
            server.kill()
