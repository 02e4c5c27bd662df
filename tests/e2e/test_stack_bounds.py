"""C stacks that are not one mapping above a guard page, in the runtimes that scan them."""

import json

import pytest

from support.gcwhy import gdb, report
from support.processes import Process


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


@pytest.mark.unsanitized
@pytest.mark.parametrize("how", ["main", "thread"])
def test_a_split_stack_in_gdb(debian_libgc, how):
    with Process(debian_libgc.program("split_stack.c"), how) as process:
        check_libgc(process, json.loads(*gdb(["gc-top --json"], "-p", process.pid)))


@pytest.mark.parametrize("how", ["main", "thread", "fiber"])
def test_a_split_stack_in_ruby(ruby, how):
    with Process(*ruby.command("split_stack", how)) as process:
        check_ruby(process, report("why", "-p", process.pid, "--type", "Held"))


def test_a_secret_page_in_ruby(debian_ruby, take_core):
    with Process(*debian_ruby.command("split_stack", "secret")) as process:
        check_ruby(process, report_with_hole("why", take_core(process), "--type", "Held"))


@pytest.mark.parametrize("arguments", [[], ["in a handler"]], ids=["coroutine", "handler"])
def test_the_heap_below_a_stack_without_a_guard_is_no_root(debian_libgc, arguments):
    settings = {"GC_MARKERS": "1", "MALLOC_ARENA_MAX": "1"}  # nothing else is mapped between them
    with Process(debian_libgc.program("unguarded.c"), *arguments, env=settings) as process:
        types = report("heap", "-p", process.pid)["types"]
    assert sum(row["garbage_count"] for row in types) > process.facts["dropped"]["objects"] * 0.99
