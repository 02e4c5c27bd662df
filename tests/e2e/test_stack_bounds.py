"""C stacks that are not one mapping above a guard page, in the runtimes that scan them."""

import json

import pytest

from support.gcwhy import gdb, report
from support.processes import Process


def answers(command, process, take_core, is_secret):
    """Of the process itself, of it in GDB, and of its core, which lacks a secret page."""
    yield report(command, "-p", process.pid, "--limit", 0)
    yield json.loads(*gdb([f"gc-{command} --limit 0 --json"], "-p", process.pid))
    answer = report(command, take_core(process), "--limit", 0, status=3 if is_secret else 0)
    assert ("are missing" in str(answer["warnings"])) == is_secret
    yield answer


@pytest.mark.unsanitized
@pytest.mark.parametrize("is_secret", [False, True])
def test_a_locked_page_in_libgc(debian_libgc, take_core, is_secret):
    with Process(debian_libgc.program("locked_stack.c"), *["secret"] * is_secret) as process:
        for answer in answers("top", process, take_core, is_secret):
            assert [(row["kind"], row["retained_size"]) for row in answer["holders"]] == \
                [("stack", process.facts["held"]["bytes"])]


@pytest.mark.unsanitized
@pytest.mark.parametrize("is_secret", [False, True])
def test_a_locked_page_in_ruby(debian_ruby, take_core, is_secret):
    with Process(*debian_ruby.command("locked_stack", *["secret"] * is_secret)) as process:
        for answer in answers("heap", process, take_core, is_secret):
            assert [row["count"] for row in answer["types"] if row["type"] == "Held"] == \
                [process.facts["held"]["objects"]]


def test_the_heap_below_a_stack_without_a_guard_is_no_root(debian_libgc):
    settings = {"GC_MARKERS": "1", "MALLOC_ARENA_MAX": "1"}  # nothing else is mapped between them
    with Process(debian_libgc.program("unguarded.c"), env=settings) as process:
        types = report("heap", "-p", process.pid)["types"]
    assert sum(row["garbage_count"] for row in types) > process.facts["dropped"]["objects"] * 0.99
