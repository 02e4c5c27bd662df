"""C stacks that are split, unguarded or left for another, in the runtimes that scan them."""

import json

import pytest

from support.gcwhy import census, gdb, report
from support.processes import Process, run
from support.ruby import SOURCES


def check_libgc(process, answer):
    assert [row["retained_size"] for row in answer["holders"] if row["kind"] == "stack"] == \
        [process.facts["held"]["bytes"]]


def check_ruby(process, answer):
    """Stale words may hold a few by paths of their own."""
    path = answer["paths"][0]
    assert path["root"]["name"] == "C frames"
    assert path["count"] == pytest.approx(process.facts["held"]["objects"], rel=0.01)


def report_with_hole(*arguments):
    answer = report(*arguments, status=3)
    assert "are missing" in str(answer["warnings"])
    return answer


@pytest.mark.parametrize("how", ["main", "thread", "read-only", "coroutine", "thread coroutine"])
def test_a_split_stack_in_libgc(debian_libgc, how):
    with Process(debian_libgc.program("split_stack.c"), *how.split()) as process:
        check_libgc(process, report("top", "-p", process.pid))
        check_libgc(process, report("top", process.core()))


@pytest.mark.parametrize("how", ["main", "tip", "thread tip"])
def test_a_secret_page_in_libgc(debian_libgc, take_core, how):
    with Process(debian_libgc.program("split_stack.c"), "secret", *how.split()) as process:
        check_libgc(process, report_with_hole("top", take_core(process)))


def test_a_large_secret_in_libgc(debian_libgc, take_core):
    with Process(debian_libgc.program("hard_frames.c"), "secret") as process:
        check_libgc(process, report_with_hole("top", take_core(process)))


@pytest.mark.parametrize("how", ["leaf", "overflow"])
def test_a_crash_that_is_handled_on_another_stack_in_libgc(debian_libgc, how):
    with Process(debian_libgc.program("hard_frames.c"), how) as process:
        check_libgc(process, report("top", "-p", process.pid))


def test_a_coroutine_too_deep_to_unwind_is_marked(debian_libgc):
    with Process(debian_libgc.program("hard_frames.c"), "deep") as process:
        assert "too many frames" in str(report_with_hole("top", "-p", process.pid)["warnings"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("how", ["main", "thread"])
def test_a_split_stack_in_gdb(debian_libgc, how):
    with Process(debian_libgc.program("split_stack.c"), how) as process:
        check_libgc(process, json.loads(*gdb(["gc-top --json"], "-p", process.pid)))


@pytest.mark.parametrize("how", ["main", "thread", "fiber"])
def test_a_split_stack_in_ruby(ruby, how):
    with Process(*ruby.command("split_stack", how)) as process:
        check_ruby(process, report("why", "-p", process.pid, "--type", "Held"))


@pytest.mark.parametrize("waiter", ["($fiber = Fiber.new { hold { Fiber.yield } }).resume; say",
                                    "hold { Fiber.new { say }.resume }"],
                         ids=["yielded", "resuming"])
def test_the_c_frames_of_a_fiber_that_does_not_run(ruby, waiter):
    script = f"""class Held; end
                 def hold = [*0..500].map {{ _1 < 500 ? Held.new : yield }}
                 def say
                   GC.start
                   Probe.fact "held", "objects", ObjectSpace.each_object(Held).count
                   Probe.ready
                 end
                 {waiter}"""
    with Process(*ruby.evaluate(script, options=["--disable-gems"])) as process:
        types = census("-p", process.pid, "--limit", 0)
    assert types["Held"]["count"] == process.facts["held"]["objects"] == 500


def test_the_c_frames_of_a_ruby_that_reports_a_crash(ruby, kernel_cores):
    """Its own report may damage the heap, so any exit status will do."""
    run("cc", "-shared", "-fPIC", SOURCES / "crashing.c", "-o", "crashing.so")
    script = """require './crashing'; class Held; end; Probe.ready
                Thread.new { crash_holding(500, Held) }.join"""
    with Process(*ruby.evaluate(script, options=["--disable-gems"])) as process:
        types = census(process.run_to_crash(), "--limit", 0, status=None)
    assert types["Held"]["count"] == 500


def test_a_secret_page_in_ruby(debian_ruby, take_core):
    with Process(*debian_ruby.command("split_stack", "secret")) as process:
        check_ruby(process, report_with_hole("why", take_core(process), "--type", "Held"))


@pytest.mark.parametrize("arguments", [[], ["in a handler"]], ids=["coroutine", "handler"])
def test_the_heap_below_a_stack_without_a_guard_is_no_root(debian_libgc, arguments):
    settings = {"GC_MARKERS": "1", "MALLOC_ARENA_MAX": "1"}  # nothing else is mapped between them
    with Process(debian_libgc.program("unguarded.c"), *arguments, env=settings) as process:
        types = report("heap", "-p", process.pid)["types"]
    assert sum(row["garbage_count"] for row in types) > process.facts["dropped"]["objects"] * 0.99
