"""gc-measure agrees with the program's own counters around the same call."""

import json

import pytest

from support import debuggers
from support.debuggers import json_lines, run_with_facts
from support.gcwhy import GCWHY, gdb
from support.processes import Process, run

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("debugger")]

OCAML_FUNCTIONS = [f"Measured.{name}" for name in (
    "grows", "compacts", "raises", "raises_in_c", "catches", "recurses", "ping", "moves_stack",
    "in_thread", "iterates")] + ["caml_floatarray_create"]


def measure(functions, *command):
    """The calls, the totals by function, and the program's facts."""
    *_, output, totals = gdb(["set gcwhy measure-lines json",
                              *(f"gc-measure {name}" for name in functions),
                              run_with_facts(command), "gc-measure --json"], command[0])
    by_function = {row["function"]: row for row in json.loads(totals)["functions"]}
    return json_lines(output), by_function, debuggers.facts()


def assert_totals_are_the_facts(totals, facts):
    for function, total in totals.items():
        assert facts[function].items() <= total.items(), function


def endings(calls, function):
    return [(call["depth"], call["ending"]) for call in calls if call["function"] == function]


def test_ocaml_to_the_word(native):
    calls, totals, facts = measure(OCAML_FUNCTIONS, native.program("measured"))
    assert sorted(totals) == sorted(OCAML_FUNCTIONS)
    assert_totals_are_the_facts(totals, facts)
    assert totals["Measured.compacts"]["compactions"] and totals["Measured.compacts"]["pause_ns"]
    assert endings(calls, "Measured.raises") == [(1, "raised")]
    assert endings(calls, "Measured.catches") == endings(calls, "Measured.ping") == [
        (1, "returned")]
    assert endings(calls, "Measured.recurses") == [(depth, "returned") for depth in range(6, 0, -1)]
    assert not any(call["times_are_disturbed"] for call in calls)


def test_a_nested_function_is_measured_under_its_full_name(debian):
    *_, totals = gdb(["gc-measure Function_names.anonymous.(fun)",
                      "gc-measure Function_names.nested", "run </dev/null >/dev/null",
                      "gc-measure --json"], debian.program("function_names"))
    assert {row["function"]: row["calls"] for row in json.loads(totals)["functions"]} == {
        "Function_names.anonymous.(fun)": 1, "Function_names.Inner.make.nested": 1}


def test_before_the_run_breakpoints_say_what_they_are_for(debian):
    *_, said, listing = gdb(["gc-measure Measured.grows", "gc-measure Measured.ping",
                             "gc-break major", "info breakpoints"], debian.program("measured"))
    assert "Breakpoint 3 moves into the collector" in said
    assert "grows" in listing.splitlines()[1] and "ping" in listing.splitlines()[2]


def test_a_fiber_that_is_suspended_in_a_call(multicore):
    program = multicore.compile("effects", b"""open Effect open Effect.Deep
        type _ Effect.t += Yield : unit Effect.t
        let[@inline never] work () = perform Yield; ignore (Sys.opaque_identity (ref 0))
        let waiting = Queue.create ()
        let effc (type a) : a Effect.t -> ((a, unit) continuation -> unit) option = function
          | Yield -> Some (fun k -> Queue.add (fun () -> continue k ()) waiting) | _ -> None
        let () = for _ = 1 to 3 do try_with work () { effc } done;
          Queue.iter (fun go -> go ()) waiting""")
    if multicore.is_native:
        calls, _, _ = measure(["Effects.work"], program)
        assert endings(calls, "Effects.work") == [(1, "returned")] * 3
        assert all(call["overlaps"] for call in calls)
    else:
        result = run(GCWHY, "gdb", "-nx", "-batch", "-ex", "gc-measure Effects.work",
                     multicore.ocaml.tool("ocamlrun"), status=1)
        assert "gc-sites --under 'Effects.work'" in result.stderr


def test_native_functions_under_libgc(libgc):
    names = ["shop::grows", "shop::throws()", "shop::jumps", "shop::recurses", "shop::in_thread"]
    calls, totals, facts = measure(names, libgc.program("measured.cpp"))
    assert len(totals) == len(names) and totals["shop::grows()"]["major"]
    assert_totals_are_the_facts(totals, facts)
    assert endings(calls, "shop::throws()") == endings(calls, "shop::jumps()") == [(1, "raised")]


def test_calls_that_overlap_count_once_in_the_totals(debian_libgc):
    calls, totals, facts = measure(["churn"], debian_libgc.program("culprits.c"), "threads")
    during = facts["total"]["gc_no"] - 38  # the others are of the start and of four functions
    assert len(calls) == 3 and totals["churn"]["collections"] == during


def test_a_c_function_of_ruby(ruby):
    calls, _, facts = measure(["rb_ary_sort_bang"], *ruby.command("measured",
                                                                  options=["--disable-gems"]))
    for call, ending in zip(calls[-2:], ["returned", "raised"], strict=True):
        assert call["ending"] == ending and facts[ending].items() <= call.items()
    if ruby.series != (3, 2):
        assert calls[-2]["allocated_bytes"] == 40 * calls[-2]["allocated_objects"]


def test_a_ruby_method_is_pointed_to_sites(debian_ruby):
    result = run(GCWHY, "gdb", "-nx", "-batch", "-ex", "gc-measure Orders#parse",
                 debian_ruby.executable, status=1)
    assert "gc-sites --under 'Orders#parse'" in result.stderr


def test_after_an_attach_the_time_is_marked(debian):
    with Process(*debian.command("service"), "sleep") as process:
        *_, output, totals = gdb(["gc-measure Service.serve", "tbreak probe_announce",
                                  f"shell echo > /proc/{process.pid}/fd/0", "continue",
                                  "gc-measure"], "-p", process.pid)
        assert process.finish() == 0
    assert "Service.serve: 2400000 bytes, heap 0 B, " in output and "[disturbed]" in output
    assert "2400000" in totals and "Times are disturbed" in totals


PLUGIN = b"""
let[@inline never] make n = Array.make n 0
let first () = ignore (Sys.opaque_identity (make 1000))
let[@inline never] make n = Gc.minor (); Array.make n 0
let () = first (); ignore (Sys.opaque_identity (make 2000))
"""


def test_it_waits_for_a_plugin_of_ocaml(native):
    command = [native.program("loads"), native.plugin("plugin", PLUGIN)]
    prefix = {"OCAML_PREFIX": str(native.ocaml.prefix)}  # for conda-forge's 4.14
    start = run_with_facts(command) + " < /dev/null"
    waiting, _, stop, *_, totals = gdb(
        ["gc-measure Plugin.make", "gc-break minor --under Plugin.make", start, "delete 2",
         "continue", "gc-measure --json"], command[0], env=prefix)
    assert "Waiting for a plugin" in waiting and "triggered by Plugin.make (plugin.ml:4)" in stop
    assert sorted(row["allocated_bytes"] for row in json.loads(totals)["functions"]) \
        == [8 * (1 + words) for words in (1000, 2000)]


def test_it_waits_for_a_native_library_when_breakpoints_may_be_pending(debian_libgc):
    command = [debian_libgc.program("loads.c"), debian_libgc.plugin("first")]
    result = run(GCWHY, "gdb", "-nx", "-batch", "-ex=gc-measure first",
                 "-ex=set breakpoint pending on", "-ex=gc-measure first", "-ex=gc-measure absent",
                 "-ex=set gcwhy measure-lines json", "-ex=run", "--args", *command)
    assert "no function first" in result.stderr and "breakpoint pending on" in result.stderr
    assert "loaded no function absent" in result.stderr
    assert [call["function"] for call in json_lines(result.stdout)] == ["first"] * 10
