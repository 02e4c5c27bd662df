"""Counters, census and stacks, read without the recorder, equal what the program says of itself."""

import re
import shutil

import pytest

from support.gcwhy import gcwhy, report, total, values_by_name
from support.processes import Process, run, wait_until
from support.stacks import expected_stack, program_frames

WORD = 8


def assert_exact_counters(stats, expected):
    exact = [row for row in stats["counters"] if row["exact"]]
    assert values_by_name(exact, expected) == expected


def test_counters_and_settings_of_a_core(compiler, take_core):
    with Process(compiler.program("counters"), "runtime") as process:
        stats = report("stats", take_core(process))
    assert_exact_counters(stats, process.facts["counters"])
    assert values_by_name(stats["settings"], process.facts["settings"]) == process.facts["settings"]
    origins = {row["name"]: row["origin"] for row in stats["settings"]}
    assert (origins["minor_heap_size"], origins["space_overhead"]) == ("environment", "program")
    [row] = stats["processes"]
    assert (row["pid"], row["runtime_version"], row["mode"]) == \
        (process.pid, compiler.ocaml.version, compiler.mode)
    assert not stats["in_progress"]


def test_minor_words_is_exact_in_ocaml_code(compiler):
    with Process(compiler.program("counters"), "ocaml") as process:
        ticks = process.user_ticks
        wait_until(lambda: process.user_ticks > ticks + 1)  # it has left write() for its loop
        assert_exact_counters(report("stats", "-p", process.pid), process.facts["counters"])
        assert_exact_counters(report("stats", process.core()), process.facts["counters"])


def test_running_bytecode_has_its_stack_unless_clang_compiled_the_interpreter(bytecode):
    comments = run("readelf", "-p", ".comment", bytecode.executable("counters")).stdout
    with Process(bytecode.program("counters"), "ocaml") as process:
        ticks = process.user_ticks
        wait_until(lambda: process.user_ticks > ticks + 1)
        answer = report("stack", process.core(), status=3 if "clang" in comments else 0)
    if "clang" in comments:
        assert "an interpreter that clang compiled" in " ".join(answer["warnings"])
    else:
        assert program_frames(answer["threads"][0]["frames"])[0][1] == "counters.ml"


def test_minor_words_is_right_or_marked_in_a_noalloc_call(compiler):
    with Process(compiler.program("counters"), "noalloc") as process:
        counters = report("stats", process.core())["counters"]
    [row] = [row for row in counters if row["name"] == "minor_words"]
    assert row["value"] == process.facts["counters"]["minor_words"] or not row["exact"]


def test_census_equals_gc_stat(compiler, take_core):
    with Process(compiler.program("census")) as process:
        live = report("heap", "-p", process.pid)
        dead = report("heap", take_core(process))
    heap = process.facts["heap"]
    assert (dead["types"], dead["spaces"]) == (live["types"], live["spaces"])
    spaces = dead["spaces"]
    assert total(spaces, "count", space="major") == heap["live_blocks"]
    assert total(spaces, "size", space="minor") + total(spaces, "garbage_size", space="minor") \
        == heap["young_words"] * WORD
    if not compiler.ocaml.has_domains:  # OCaml 5 counts its allocator's overhead as live
        assert total(spaces, "size", space="major") == heap["live_words"] * WORD


def test_stack_equals_the_runtimes(compiler, take_core):
    with Process(compiler.program("nested")) as process:
        live = report("stack", "-p", process.pid)["threads"]
        [thread] = report("stack", take_core(process))["threads"]
    assert thread["thread"] == process.pid
    assert program_frames(thread["frames"]) == expected_stack(process.output)
    assert program_frames(live[0]["frames"]) == expected_stack(process.output)


def test_a_stripped_executable_gives_as_much(native):
    run("strip", shutil.copy(native.program("census"), "stripped"))
    with Process("./stripped") as process:
        core = process.core()
    assert total(report("heap", core)["spaces"], "count", space="major") \
        == process.facts["heap"]["live_blocks"]
    [thread] = report("stack", core)["threads"]
    assert program_frames(thread["frames"])[0][:2] == ("Census", "census.ml")
    assert report("stats", core)["processes"][0]["runtime_version"] == native.ocaml.version


@pytest.mark.parametrize("function, phases", [
    ("fill_minor_heap", ["minor"]),
    ("grow_major_heap", ["major"]),
    ("compact", ["major", "compaction"]),
])
def test_a_core_taken_during_a_collection_names_its_site(compiler, function, phases):
    with Process(compiler.program("in_collection"), function) as process:
        core = process.core()
    expected = {"function": f"In_collection.{function}", "file": "in_collection.ml",
                "line": process.facts["site"]["line"]}
    [collection] = report("stats", core)["in_progress"]
    assert expected.items() <= collection.items()
    assert collection["gc_phase"] in phases
    sites = gcwhy("sites", core, status=None)
    assert sites.returncode in (0, 3)
    assert re.search("{function}.*{file}:{line}".format(**expected), sites.stdout)


@pytest.mark.parametrize("command", ["sites", "pauses", "log"])
def test_without_history_it_says_how_to_get_some(debian, command):
    with Process(debian.program("culprits")) as process:
        result = gcwhy(command, process.core(), status=1)
    assert "gcwhy run" in result.stderr
    assert "Culprits" not in result.stdout
