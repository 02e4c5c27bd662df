"""Runs in the arm64 guest, and leaves a directory with a core for each scene that it is given.

A directory also has what the program said of itself, in `output`, and the files that it wrote.
"""

import os
import resource
import shutil
import signal
import sys
from pathlib import Path
from subprocess import DEVNULL

from support.ocaml import Compiler, installed_ocaml
from support.processes import TIMEOUT, Process, run, wait_until
from support.ruby import DEBIAN_RUBY

SHARED = Path.cwd()
PR_SET_TAGGED_ADDR_CTRL, SYS_PRCTL = 55, 167


def ocaml_command(mode, name, *arguments):
    compiler = Compiler(installed_ocaml(Path("/usr")), mode.replace("stripped", "native"))
    program = compiler.program(name)
    if mode == "stripped":
        run("strip", program, "-o", name)
    return [f"./{name}" if mode == "stripped" else program, *arguments]


def libgc_command(mode):
    """The program was cross-compiled, which is far quicker."""
    return [shutil.copy(SHARED / f"leaks-{mode}", "./leaks")]


def ruby_command(name):
    if name == "tagged":
        return DEBIAN_RUBY.evaluate(f"syscall({SYS_PRCTL}, {PR_SET_TAGGED_ADDR_CTRL}, 1, 0, 0, 0)\n"
                                    "Probe.ready")
    return DEBIAN_RUBY.command(name, *(["dump.json", "--compact"] if name == "shop" else []))


def fault(process):
    """Ruby handles SIGSEGV on another stack, and then ends by that signal or by SIGABRT."""
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    process.send(signal.SIGSEGV)
    assert process.child.wait(TIMEOUT) < 0
    [core] = Path().glob("core*")
    return core


COMMANDS = {"ocaml": ocaml_command, "libgc": libgc_command, "ruby": ruby_command}
ENDINGS = {"crash": Process.crash, "gcore": Process.gcore, "segv": fault}


def make_core(ending, runtime, *words):
    with Process(*COMMANDS[runtime](*words), env={"GC_MARKERS": "2"}, stderr=DEVNULL) as process:
        if words[-1] == "ocaml":  # it must leave write() for its loop
            ticks = process.user_ticks
            wait_until(lambda: process.user_ticks > ticks + 1)
        else:
            wait_until(lambda: process.state == "S")
        ENDINGS[ending](process).rename("core")
    Path("output").write_text(process.output)


def main(*scenes):
    """Works on the guest's own disk, since the kernel writes no core to a shared directory."""
    for scene in scenes:
        place = Path("/srv", scene)
        place.mkdir(parents=True)
        os.chdir(place)
        make_core(*scene.split("-"))
        run("cp", "--recursive", "--sparse=always", "-T", place, SHARED / f"{scene}.new")
        (SHARED / f"{scene}.new").rename(SHARED / scene)
        shutil.rmtree(place)


if __name__ == "__main__":
    main(*sys.argv[1:])
