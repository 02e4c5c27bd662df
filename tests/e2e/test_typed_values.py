"""`show`, `why` and GDB's `print` on OCaml values whose source types are known."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from support.gcwhy import gcwhy, gdb, report
from support.ocaml_values import CONTAINERS, Generator, printed_by_toplevel
from support.processes import Process, run

WHOLE = ["--depth", 200, "--limit", 0]
ORDER = "{id = %d; status = Paid 3.5}"


def with_types(compiler):
    return replace(compiler, flags=("-g", "-bin-annot", "-w", "-a"))


def core_of(compiler, name, source=None):
    """Returns the arguments that name the core and its build files, and the program's facts."""
    compiler = with_types(compiler)
    program = compiler.compile(name, source.encode()) if source else compiler.program(name)
    with Process(program) as process:
        return [process.core(), "--build", program.parent], process.facts


def shown(source, *arguments):
    return report("show", *source, *arguments)["value"]["text"]


@pytest.mark.parametrize("seed, singly", [
    (0, 2), *(pytest.param(seed, 60, marks=pytest.mark.slow) for seed in (1, 2))])
def test_random_values_are_shown_as_the_toplevel_prints_them(compiler, seed, singly):
    generator = Generator(seed, 60)
    names = list(generator.values)
    definitions = generator.definitions() + f"let all = keep ({', '.join(names)})\n"
    expected = printed_by_toplevel(compiler.ocaml, definitions, [*names, "all"])
    source, facts = core_of(compiler, "generated", CONTAINERS + definitions + """
        let () = Gc.set { (Gc.get ()) with max_overhead = 1_000_000 }; Gc.full_major ();
                 Probe.fact "address" "all" (Probe.address all); Probe.wait ()""")
    assert shown(source, facts["address"]["all"], *WHOLE) == expected["all"]
    for name in names[:singly]:
        assert shown(source, f"Generated.{name}", *WHOLE) == expected[name]


def test_globals_limits_and_values_that_do_not_fit_their_types(debian):
    source, _ = core_of(debian, "typed_values")
    one, two = ORDER % 0, ORDER % 1
    for name, *options, text in [
        ("count", "-3"),
        ("state", "Open"),
        ("constant", "{id = 1; status = Open}"),
        ("last_order", "--limit=1", ORDER % 7),
        ("colliding", "--limit=1", f"Hashtbl [(99, {ORDER % 99}); ... (99 more)]"),
        ("map", "--limit=2", f"Map [(0, {one}); (1, {two}); ...]"),
        ("queue", "--limit=2", f"Queue [{one}; {two}; ... (98 more)]"),
        ("list", "--limit=2", f"[{one}; {two}; ... <ADDRESS>]"),
        ("array", "--limit=2", "[|0; 1; ... (98 more)|]"),
        ("buffer", f'Buffer "{"x" * 100}"... (500 bytes)'),
        ("nested", "--depth=2", "Some (Some <ADDRESS>)"),
        ("ring", "{next = Some <cycle>}"),
        ("cycle", "[1; 2; <cycle>]"),
        ("latin1", r'"caf\233"'),
        ("forged", "((1, 2, 3), Some (-5), Open)"),
        ("forged_table", '{size = 1; data = "no array"; seed = 0; initial_size = 0}'),
        ("packed", "Packed (2, (3.5))"),
    ]:
        answer = shown(source, f"Typed_values.{name}", *options)
        assert re.sub(r"0x\w+", "ADDRESS", answer) == text
    assert re.fullmatch(r"<closure Typed_values\..*: 42>", shown(source, "Typed_values.adder"))
    assert re.fullmatch(r"(Endless \(?)+1\)+", shown(source, "Typed_values.endless"))


def test_why_passes_through_a_container_in_one_step(native):
    source, facts = core_of(native, "typed_values")
    gcwhy("export", *source, "-o", "heap.db")
    for name, suffix in {"table": "Hashtbl.t", "colliding": "Hashtbl.t", "map": "Int_map.t",
                         "queue": "Queue.t", "list": "list", "short": "list"}.items():
        address = facts["order"][name]
        container, order = steps = report("why", "heap.db", address)["steps"]
        assert container["type"].endswith(suffix) and container["count"] > 1, name
        assert (order["type"], order["address"]) == ("Typed_values.order", address)
        if name in ("table", "map"):
            assert report("why", *source, address)["steps"] == steps
    assert "Queue.t, 9 of its blocks" in gcwhy("why", "heap.db", facts["order"]["queue"]).stdout


@pytest.mark.unsanitized
def test_gdb_prints_typed_values(debian):
    Path("type.c").write_text("typedef long value; value unused;")
    run("cc", "-g", "-c", "type.c")
    [core, _, build], facts = core_of(debian, "typed_values")
    address = facts["order"]["table"]
    _, *answers = gdb(["add-symbol-file type.o", f"output (value){address}", f"gc-show {address}",
                       "gc-show Typed_values.last_order"], build / "typed_values", core)
    assert [answer.splitlines()[0] for answer in answers] == [ORDER % 7] * 3
