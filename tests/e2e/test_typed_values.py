"""`show`, `why` and GDB's `print` on OCaml values whose source types are known."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from support.gcwhy import SMALL_RING, gcwhy, gdb, refusal, report, under_run
from support.ocaml_values import CONTAINERS, Generator, printed_by_toplevel
from support.processes import Process, run

WHOLE = ["--depth", 200, "--limit", 0]
ORDER = "{id = %d; status = Paid 3.5}"


def with_build_files(compiler):
    return replace(compiler, flags=("-g", "-bin-annot", "-w", "-a"))


class TypedCore:
    """A core of a program that has its build files beside it."""

    def __init__(self, compiler, name, source=None):
        compiler = with_build_files(compiler)
        self.program = compiler.compile(name, source.encode()) if source else compiler.program(name)
        self.environment = compiler.ocaml.environment
        with Process(self.program) as process:
            self.path, self.facts = process.core(), process.facts

    def report(self, command, *arguments, **options):
        return report(command, self.path, *arguments, env=self.environment, **options)

    def shown(self, *arguments):
        return self.report("show", *arguments)["value"]["text"]


def check_random_values(compiler, seed, by_name):
    """Compares 60 values as the fields of one record, and the first `by_name` also one by one."""
    generator = Generator(seed, 60)
    names = list(generator.values)
    definitions = generator.definitions()
    expected = printed_by_toplevel(compiler.ocaml, definitions, [*names, "all"])
    core = TypedCore(compiler, "generated", CONTAINERS + definitions + """
        let () = Gc.set { (Gc.get ()) with max_overhead = 1_000_000 }; Gc.full_major ();
                 Probe.fact "address" "all" (Probe.address all); Probe.wait ()""")
    assert core.shown(core.facts["address"]["all"], *WHOLE) == expected["all"]
    for name in names[:by_name]:
        answer = core.report("show", f"Generated.{name}", *WHOLE, status=None)
        assert answer["value"]["text"] == expected[name]
        # The program waits in its top level, so a stored 0 may be a value that is not computed yet.
        assert len(answer["warnings"]) == (answer["value"]["address"] == 1)


def test_random_values_are_shown_as_the_toplevel_prints_them(native):
    check_random_values(native, seed=0, by_name=2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_each_random_value_is_shown_as_the_toplevel_prints_it(native, seed):
    check_random_values(native, seed, by_name=60)


def test_globals_limits_and_values_that_do_not_fit_their_types(debian):
    core = TypedCore(debian, "typed_values")
    one, two = ORDER % 0, ORDER % 1
    for name, *options, text in [
        ("count", "-3"),
        ("state", "Closed"),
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
        ("forged_fields", '["seven"]'),
        ("forged_table", '{size = 1; data = "no array"; seed = 0; initial_size = 0}'),
        ("packed", "Packed (2, (3.5))"),
    ]:
        answer = core.shown(f"Typed_values.{name}", *options)
        assert re.sub(r"0x\w+", "ADDRESS", answer) == text
    assert re.fullmatch(r"<closure Typed_values\..*: 42>", core.shown("Typed_values.adder"))
    assert re.fullmatch(r"(Endless \(?)+1\)+", core.shown("Typed_values.endless"))
    [warning] = report("show", core.path, "Typed_values.not_yet", status=3)["warnings"]
    assert "may not have been computed" in warning


def test_why_passes_through_a_container_in_one_step(native):
    core = TypedCore(native, "typed_values")
    assert core.shown("Typed_values.atomic") == "{v = %s}" % (ORDER % 7)
    gcwhy("export", core.path, "-o", "heap.db", env=core.environment)
    for name, suffix in {"table": "Hashtbl.t", "colliding": "Hashtbl.t", "map": "Int_map.t",
                         "set": "Order_set.t", "queue": "Queue.t", "list": "list",
                         "short": "list"}.items():
        address = core.facts["order"][name]
        container, order = steps = report("why", "heap.db", address)["steps"]
        assert container["type"].endswith(suffix) and container["count"] > 1, name
        assert (order["type"], order["address"]) == ("Typed_values.order", address)
        if name in ("table", "map"):
            assert core.report("why", address)["steps"] == steps
    [buffer] = report("why", "heap.db", core.facts["buffer"]["bytes"])["steps"]
    assert (buffer["type"], buffer["container"]) == ("Buffer.t", 1)
    text = gcwhy("why", "heap.db", core.facts["order"]["queue"]).stdout
    assert "Queue.t, 9 of its blocks" in text


def test_names_and_addresses_work_in_a_process_with_the_recorder(debian):
    with under_run(with_build_files(debian).program("typed_values"), env=SMALL_RING) as process:
        for operand in ("Typed_values.last_order", process.facts["order"]["map"]):
            value = report("show", "-p", process.pid, operand)["value"]
            assert (value["type"], value["text"]) == ("Typed_values.order", ORDER % 7)
        unknown = refusal("show", "-p", process.pid, "last_order", status=2)
    assert "Did you mean Typed_values.last_order?" in unknown


@pytest.mark.unsanitized
def test_gdb_prints_typed_values(debian):
    Path("type.c").write_text("typedef long value; value unused;")
    run("cc", "-g", "-c", "type.c")
    core = TypedCore(debian, "typed_values")
    address = core.facts["order"]["table"]
    _, *answers = gdb(["add-symbol-file type.o", f"output (value){address}", f"gc-show {address}",
                       "gc-show Typed_values.last_order"], core.program, core.path)
    assert [answer.splitlines()[0] for answer in answers] == [ORDER % 7] * 3
