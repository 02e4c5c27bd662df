"""heap, top, why, show and verify on values of known shapes, from each kind of source."""

import json
import re

import pytest

from support.gcwhy import gcwhy, gdb, query, refusal, report, total
from support.memory import RESIDENT_KEYS
from support.processes import Process


def core_of_values(compiler, **options):
    with Process(compiler.program("values"), **options) as process:
        return process.core(), process.facts["address"]


@pytest.fixture
def values(debian):
    return core_of_values(debian)


def test_show_prints_values_as_ocaml_would(compiler):
    core, addresses = core_of_values(compiler)
    patterns = {
        "tuple": re.escape(r'(1, "a\"b\n\x1b", 2.5, 1L)'),
        "list": re.escape("[1; 2; 3]"),
        "long": r"\[0; 1; 2; 3; 4; 5; 6; 7; 8; 9; \.\.\. <0x\w+>\]",
        "variants": re.escape("[(1.); Tag1 (1, 2)]"),
        "floats": re.escape("[|0.1; 0.1|]"),
        "text": r'"x{100}"\.\.\. \(500 bytes\)',
        "cycle": rf"\[1; 2; <cycle to {addresses['cycle']:#x}>\]",
        "deep": r"\({5}<0x\w+>\){5}",
        "lattice": r".{100,9000}",
        "closure": r"<closure Values\..*: 42>",
    }
    for name, pattern in patterns.items():
        [value, *_] = gcwhy("show", core, addresses[name]).stdout.splitlines()
        assert re.fullmatch(pattern, value), name


def test_show_takes_limits_and_checks_its_address(values):
    core, addresses = values
    assert gcwhy("show", core, addresses["deep"], "--depth", 200).stdout.count("(") == 100
    assert gcwhy("show", core, hex(addresses["long"]), "--limit", 2).stdout.startswith("[0; 1; ...")
    inside = report("show", core, addresses["text"] + 16)
    assert inside["value"]["address"] == addresses["text"] and "inside" in inside["notes"][0]
    for command in ("show", "why"):
        assert "no object at 0x10" in refusal(command, core, "0x10")
        assert "not an address" in refusal(command, core, "table", status=2)


def test_a_long_list_is_one_line_of_top_and_one_step_of_why(compiler):
    core, addresses = core_of_values(compiler, env={"LEAK_SIZE": "100000"})
    objects = report("top", core, "--limit", 0)["objects"]
    for name, cells in (("long", 1_000_000), ("lazies", 20_000)):
        assert [row["address"] for row in objects if cells // 3 < row["retained_count"] <= cells] \
            == [addresses[name]]
    last = report("why", core, addresses["last"])["steps"][-1]
    assert (last["count"], last["through"], last["last_address"]) \
        == (1_000_000, "[1]", addresses["last"])


def test_why_a_type_gives_the_commonest_path_first(values):
    core, _ = values
    [path, *_] = report("why", core, "--type", "lazy")["paths"]
    assert path["count"] >= 9_999 and path["root"]["name"].startswith("Store field 0")
    assert len(path["steps"]) < 8
    assert "heap command" in refusal("why", core, "--type", "Hashtbl.t")


def test_garbage_has_no_path_and_retains_nothing(values):
    core, addresses = values
    answer = report("why", core, addresses["garbage"])
    assert (answer["object"]["reachable"], answer["root"], answer["steps"]) == (0, None, [])
    assert "garbage" in refusal("top", core, "--under", addresses["garbage"])
    assert report("heap", core)["memory"]["garbage_size"] > 100_000


def test_under_looks_inside_one_object(values):
    core, addresses = values
    inside = report("heap", core, "--under", addresses["tuple"])
    assert {row["type"]: row["count"] for row in inside["types"]} \
        == {"block tag 0 size 4": 1, "custom int64": 1}
    assert total(inside["types"], "size") == inside["under"]["retained_size"]
    [child] = report("top", core, "--under", addresses["secret"])["objects"]
    assert child["type"] == "string"


def test_the_parts_of_memory_add_up(values):
    core, _ = values
    heap, top = report("heap", core), report("top", core, "--limit", 0)
    memory = heap["memory"]
    assert total(heap["types"], "size") == memory["reachable_size"] \
        == total(top["holders"], "retained_size")
    [process] = report("stats", core)["processes"]
    assert memory["reachable_size"] + memory["garbage_size"] + memory["free_size"] \
        == process["heap_size"]


def questions(addresses):
    return [["heap"], ["heap", "--type", "string"], ["heap", "--under", addresses["lazies"]],
            ["top"], ["top", "--under", addresses["lattice"]], ["why", addresses["last"]],
            ["why", "--type", "string"], ["verify"]]


def test_a_database_answers_as_its_core_does(values):
    core, addresses = values
    gcwhy("export", core, "-o", "heap.db")
    for command, *arguments in questions(addresses):
        assert report(command, "heap.db", *arguments) == report(command, core, *arguments)


@pytest.mark.unsanitized
def test_gdb_answers_as_the_shell_does(debian):
    with Process(debian.program("values")) as process:
        asked = [*questions(process.facts["address"]), ["show", process.facts["address"]["tuple"]]]
        commands = [f"gc-{' '.join(map(str, words))} --json" for words in asked]
        attached = gdb(commands, "-p", process.pid)
        core = process.core()
    from_core = gdb([*commands, f"gc-diff {core} --json"], debian.program("values"), core)
    assert json.loads(from_core.pop())["holders"] == []
    for (command, *arguments), *answers in zip(asked, attached, from_core, strict=True):
        expected, *answers = report(command, core, *arguments), *map(json.loads, answers)
        for answer in (expected, *answers):
            answer.get("memory", {}).update(dict.fromkeys(RESIDENT_KEYS))
            for arena in answer.get("malloc", {}).get("arenas", []):
                arena.update(resident_free_size=None)
        assert answers == [expected, expected]


def test_strings_are_exported_only_on_request(values):
    core, addresses = values
    gcwhy("export", core, "-o", "secret.db", "--strings")
    assert '"hunter2"' in gcwhy("show", "secret.db", addresses["secret"], status=3).stdout
    for source in (core, "secret.db"):
        gcwhy("export", source, "-o", "plain.db")
        with open("plain.db", "rb") as file:
            assert b"hunter2" not in file.read()
        result = gcwhy("show", "plain.db", addresses["secret"], status=3)
        assert "<string>" in result.stdout and "contents were not exported" in result.stderr
    assert "cycle" in gcwhy("show", "plain.db", addresses["cycle"], status=3).stdout


@pytest.mark.damaged_input
@pytest.mark.parametrize("damage, field, problem", [
    ("header", None, "header is broken"),
    ("young", None, "header is broken"),
    ("dangling", 2, "points to no block"),
    ("wild", 2, "points to no memory"),
    ("overrun", 0, "does not end a string"),
])
def test_verify_finds_planted_damage(compiler, damage, field, problem):
    with Process(compiler.program("broken"), damage) as process:
        core = process.core()
    [first, *_] = report("verify", core, status=3)["faults"]
    assert (first["address"], first["field"]) == (process.facts["victim"]["address"], field)
    assert problem in first["problem"]
    if damage in ("header", "dangling"):
        assert "verify" in gcwhy("top", core, status=3).stderr
        gcwhy("export", core, "-o", "heap.db", status=3)
        assert query("SELECT complete FROM snapshots", database="heap.db") == [{"complete": 0}]
