"""Planted leaks come first in top with the size that the runtime gives them, and why names them."""

import re
import shutil
from pathlib import Path

import pytest

from support.gcwhy import gcwhy, query, report, scalar, total
from support.processes import Process, run

LARGE_BLOCK = 128 * 8  # OCaml 5 counts two more words for each block above this size


def assert_reachable_equals_gc_stat(compiler, facts, database):
    [found] = query("""SELECT count(*) AS live_blocks, sum(size + 16 * (size > ?)) AS live_bytes
                       FROM objects WHERE reachable AND exact AND space = 'major'""",
                    LARGE_BLOCK if compiler.ocaml.has_domains else 2**62, database=database)
    assert found.items() <= facts.items()


def investigate(compiler, program, way):
    """Checks all that holds of any leak. Returns its holder, its path and the program's facts."""
    with Process(compiler.program(program), way) as process:
        gcwhy("export", "-p", process.pid, "-o", "heap.db")
        leak = process.facts["first"]
        assert_reachable_equals_gc_stat(compiler, leak, "heap.db")
        path = report("why", "heap.db", leak["address"])
        process.advance()
        core = process.core()
    [holder, *_] = report("top", "heap.db")["holders"]
    assert path["object"]["retained_size"] == leak["bytes"] <= holder["retained_size"]
    assert path["object"]["holder"] == holder["name"] and holder["exact"]
    assert path["root"]["name"] in holder["name"]

    [grown, *_] = report("diff", "heap.db", core)["holders"]
    assert holder["name"].startswith(grown["name"].split(" and ")[0])
    assert grown["size_change"] == process.facts["second"]["bytes"] - leak["bytes"]
    assert report("verify", core)["faults"] == []
    return holder, path["steps"], process.facts


def global_named(compiler, field):
    """Only native code has the line; the fields of store.ml start on its fourth."""
    return f"Store field {field}" + (f" (store.ml:{field + 4})" if compiler.is_native else "")


@pytest.mark.parametrize("way, field, through", [
    ("table", 0, "block tag 0 size 4"),
    ("closure", 2, r"closure Leaks\..*remember"),
    ("infix", 2, r"closure Leaks\..*first"),
    ("lazy", 1, "lazy"),
])
@pytest.mark.portable
def test_a_leak_in_a_global(compiler, way, field, through):
    holder, steps, _ = investigate(compiler, "leaks", way)
    assert (holder["kind"], holder["name"]) == ("global", global_named(compiler, field))
    assert any(re.fullmatch(through, step["type"]) for step in steps), steps


@pytest.mark.parametrize("way, kind, name", [
    ("c_root", "C global", "held_by_c"),
    ("c_frame", "stack", "probe_hold_while"),
    ("callback", "runtime", 'Callback.register "on_request"'),
    ("finaliser", "finaliser", r"Gc.finalise of closure Leaks\..*clean_up"),
])
@pytest.mark.portable
def test_a_leak_in_the_runtimes_roots(compiler, way, kind, name):
    holder, _, _ = investigate(compiler, "leaks", way)
    assert holder["kind"] == kind and re.fullmatch(name, holder["name"])


def assert_held_by_worker(compiler, program, way):
    holder, _, facts = investigate(compiler, program, way)
    assert holder["name"] == f"{program.title()}.worker ({program}.ml:{facts['holder']['line']})"
    assert (holder["kind"], holder["thread"]) == ("stack", facts["holder"]["thread"])


@pytest.mark.portable
def test_a_leak_on_a_threads_stack(compiler):
    assert_held_by_worker(compiler, "leaks", "thread")


@pytest.mark.portable
def test_a_leak_in_another_domain(multicore):
    assert_held_by_worker(multicore, "leaks5", "domain")


@pytest.mark.parametrize("way, function", [("fiber", "task"), ("fibers", "outer_task")])
@pytest.mark.portable
def test_a_leak_in_a_suspended_fiber(multicore, way, function):
    holder, steps, _ = investigate(multicore, "leaks5", way)
    assert holder["name"] == global_named(multicore, 1) and holder["retained_external_size"] > 0
    assert steps[-2]["type"] == "continuation"
    assert re.fullmatch(rf"Leaks5\.{function} \(leaks5.ml:\d+\)", steps[-1]["label"])


def test_a_leak_in_domain_local_storage(multicore):
    assert investigate(multicore, "leaks5", "local")[0]["name"] == "Domain.DLS of domain 0"


def test_what_two_globals_hold_is_named_by_both(compiler):
    holder, _, _ = investigate(compiler, "leaks", "two")
    assert holder["kind"] == "shared"
    assert holder["name"] == f"{global_named(compiler, 0)} and {global_named(compiler, 1)}"


def garbage_by_space(answer):
    return {row["space"]: row["garbage_size"] for row in answer["spaces"]}


def test_what_a_hidden_root_holds_is_unknown_and_not_garbage(compiler):
    with Process(compiler.program("leaks"), "hook") as process:
        core = process.core()
    leak = process.facts["first"]
    top = report("top", core, status=3)
    assert "scan_held" in top["warnings"][0]
    *known, last = top["holders"]
    assert (last["kind"], last["name"], last["exact"]) == ("unknown", "(unknown root)", 0)
    assert len(known) == 9 and sum(note.startswith("(unknown root)") for note in top["notes"]) == 1
    path = report("why", core, leak["address"], status=3)
    assert path["root"]["kind"] == "unknown"
    answer = report("heap", core, status=3)
    assert answer["memory"]["uncertain_size"] >= leak["bytes"]
    assert garbage_by_space(answer)["major"] == 0 < garbage_by_space(answer)["minor"]


def test_what_memprof_holds_is_not_garbage(compiler):
    with Process(compiler.program("leaks"), "memprof") as process:
        answer = report("heap", process.core(), status=3)
    assert garbage_by_space(answer)["major"] == 0 and "Memprof" in answer["warnings"][0]


def test_frames_that_work_on_a_globals_data_do_not_hide_it(compiler):
    holder, _, _ = investigate(compiler, "leaks", "in_use")
    assert holder["name"].startswith(global_named(compiler, 0))


def test_threads_are_found_among_many_pthread_keys(debian):
    Path("keys.c").write_text("""#include <pthread.h>
        __attribute__((constructor)) static void take_keys(void)
        { for (pthread_key_t key = 0; key < 40;) pthread_key_create(&key, 0); }""")
    run("cc", "-shared", "-fPIC", "keys.c", "-o", "keys.so")
    with Process(debian.program("leaks"), "thread", env={"LD_PRELOAD": "./keys.so"}) as process:
        [holder, *_] = report("top", "-p", process.pid)["holders"]
    assert holder["name"].startswith("Leaks.worker")


@pytest.mark.portable
def test_a_stripped_executable_names_its_globals(native):
    run("strip", shutil.copy(native.program("leaks"), "stripped"))
    with Process("./stripped", "table") as process:
        [holder, *_] = report("top", process.core())["holders"]
    assert holder["name"] == global_named(native, 0)


def test_a_bigarrays_data_is_counted_once_and_a_slice_keeps_all_of_it(compiler):
    with Process(compiler.program("bigarrays")) as process:
        core = process.core()
    whole, sliced, *_ = report("top", core)["holders"]
    assert (whole["name"], whole["retained_external_size"]) \
        == (global_named(compiler, 0), process.facts["whole"]["bytes"])
    assert sliced["name"] == global_named(compiler, 1)
    assert 3_000_000 - 2 * 4096 <= sliced["retained_external_size"] <= 3_000_000
    [largest, *_] = report("heap", core, "--type", "custom bigarray")["objects"]
    assert report("why", core, largest["address"])["root"]["name"] == whole["name"]


@pytest.mark.portable
def test_weak_pointers_and_ephemerons_retain_what_the_runtime_does(compiler):
    strings = "SELECT size / 10000 AS id, reachable FROM objects WHERE type = 'string' AND id"
    with Process(compiler.program("ephemerons")) as process:
        gcwhy("export", "-p", process.pid, "-o", "before.db")
        process.advance()
        gcwhy("export", "-p", process.pid, "-o", "after.db")
    before, after = ({row["id"]: row["reachable"] for row in query(strings, database=database)}
                     for database in ("before.db", "after.db"))
    assert set(before) == {1, 2, 3, 4, 5}
    assert {id for id in before if before[id]} == set(after) == {1, 2}
    assert_reachable_equals_gc_stat(compiler, process.facts["collected"], "after.db")
    assert scalar("SELECT count(*) FROM refs WHERE label = 'data'", database="before.db") == 2


def test_a_plugins_globals_are_roots(native):
    plugin = native.plugin("plugin", b"let kept = Array.make 1_000_000 0\n")
    prefix = {"OCAML_PREFIX": str(native.ocaml.prefix)}  # for conda-forge's 4.14
    with Process(native.program("loads"), plugin, env=prefix) as process:
        core = process.core()
    [holder, *_] = report("top", core)["holders"]
    assert (holder["name"], holder["retained_size"]) == ("Plugin field 0 (plugin.ml:1)", 8_000_008)
    assert total(report("heap", core)["spaces"], "count", space="major") \
        == process.facts["loaded"]["live_blocks"]
