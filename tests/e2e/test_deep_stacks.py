"""A recorded stack is whole up to 2,048 frames, and a deeper one keeps both of its ends."""

import json
import re
from itertools import cycle, islice
from pathlib import Path

import pytest

from support.debuggers import run_with_facts
from support.gcwhy import DATABASE, column, gdb, query, record, report, scalar, total
from support.processes import run

WHOLE, TOO_DEEP = 2000, 5000
END_FRAMES = 1024
FUNCTIONS = ("SELECT function FROM stack_frames WHERE stack_id IN "
             "(SELECT stack_id FROM collections WHERE cause = 'explicit') ORDER BY depth")


def assert_is_kept(functions, depth, recursion):
    """The program calls `outermost`, then `recursion` in turns, and then `collect`."""
    called = ["outermost", *islice(cycle(recursion), depth), "collect"][::-1]
    names = [re.sub(r"^\w+[.#]", "", function) for function in functions]
    first, last = names.index("collect"), names.index("outermost")
    if depth == WHOLE:
        assert names[first:last + 1] == called and "..." not in names
        return
    gap = names.index("...")
    assert names[first:gap] == called[:gap - first]
    assert names[gap + 1:last + 1] == called[gap - last:]
    # The collector's frames are shown as one, and inlined functions add frames.
    assert abs(gap - END_FRAMES) < 10 and abs(len(names) - gap - END_FRAMES) < 10


def assert_is_recorded(command, recursion, outermost):
    for depth in (WHOLE, TOO_DEEP):
        record(*command, depth)
        assert_is_kept(column(FUNCTIONS), depth, recursion)
        sites = report("sites", DATABASE, "--under", outermost)["sites"]
        assert total(sites, "collections") >= 1


def test_ocaml(compiler):
    assert_is_recorded(compiler.command("deep_stack"), ["ping", "pong"], "Deep_stack.outermost")


def test_ruby(ruby):
    command = ruby.command("deep_stack", options=["--disable-gems"])
    assert_is_recorded(command, ["descend"], "Object#outermost")


def test_libgc(libgc):
    assert_is_recorded([libgc.program("deep_stack.c", flags=["-O0"])], ["descend"], "outermost")


@pytest.mark.parametrize("runtime", ["ocaml", "ruby", "libgc"])
def test_through_breakpoints(runtime, request):
    recursion = ["descend"]
    if runtime == "ocaml":
        command = request.getfixturevalue("debian").command("deep_stack")
        recursion = ["ping", "pong"]
    elif runtime == "ruby":
        ruby = request.getfixturevalue("debian_ruby")
        command = ruby.command("deep_stack", options=["--disable-gems"])
    else:
        command = [request.getfixturevalue("debian_libgc").program("deep_stack.c", flags=["-O0"])]
    *_, answer = gdb(["set gcwhy preload off", "gc-record", run_with_facts([*command, TOO_DEEP]),
                      f"gc-sql --json {FUNCTIONS}"], command[0])
    assert_is_kept([row["function"] for row in json.loads(answer)["rows"]], TOO_DEEP, recursion)


def assert_walk_is_no_part_of_a_pause(command):
    hour_ns = 3600 * 10**9
    source = Path(__file__).parents[1] / "programs" / "slow_unwinding.c"
    run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", "slow.so")
    record("sh", "-c", 'LD_PRELOAD=$LD_PRELOAD:./slow.so exec "$@"', "sh", *command, 200)
    assert scalar("SELECT recorded_ns FROM processes") > hour_ns
    pauses = query("SELECT duration_ns, cpu_ns FROM pauses")
    assert pauses and all(0 <= row["cpu_ns"] <= row["duration_ns"] < hour_ns for row in pauses)


def test_an_ocaml_pause_leaves_out_the_walk(compiler):
    assert_walk_is_no_part_of_a_pause(compiler.command("deep_stack"))


def test_a_libgc_pause_leaves_out_the_walk(debian_libgc):
    assert_walk_is_no_part_of_a_pause([debian_libgc.program("deep_stack.c", flags=["-O0"])])
