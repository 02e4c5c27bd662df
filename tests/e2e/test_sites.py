"""Collections and pauses are charged to the right function, line, stack and cause."""

import re

import pytest

from support.gcwhy import DATABASE, column, gcwhy, query, record, report, scalar, total
from support.ocaml import runtime_parameters
from support.stacks import expected_stack, explicit_stack, program_frames


def site(function):
    [row] = query("SELECT * FROM gc_sites WHERE function = ? AND collections", function)
    return row


@pytest.mark.portable
def test_each_culprit_has_its_function_file_line_and_count(compiler):
    facts = record(compiler.program("culprits"))
    vias = {"pairs": None, "substrings": "String.sub", "hoard": None, "minor": "Gc.minor",
            "full_major": "Gc.full_major", "compact": "Gc.compact"}
    for name, via in vias.items():
        row = site(f"Culprits.{name}")
        assert (row["file"], row["line"], row["via"], row["minor"], row["compactions"]) == \
            ("culprits.ml", facts[name]["line"], via, facts[name]["minor"],
             facts[name]["compactions"]), name
    assert site("Culprits.compact")["major"] == facts["compact"]["major"]


@pytest.mark.portable
def test_explicit_calls_show_with_their_whole_pause(compiler):
    facts = record(compiler.program("culprits"))
    for name in ("compact", "full_major"):
        pause = site(f"Culprits.{name}")["max_pause_ns"]
        assert 0.9 * facts[name]["cpu_ns"] <= pause <= facts[name]["ns"]


def test_an_explicit_call_is_one_pause_of_its_last_major_collection(compiler):
    record(compiler.program("culprits"))
    last_major = scalar("SELECT id FROM collections WHERE kind = 'major' "
                        "ORDER BY end_ns DESC, id DESC LIMIT 1")
    assert query("""SELECT collection_id, phase, cause FROM pauses JOIN stack_sites USING (stack_id)
                    WHERE via = 'Gc.compact'""") == [
        {"collection_id": last_major, "phase": "compaction", "cause": "explicit"}]


def test_a_threads_pauses_never_overlap(compiler):
    record(compiler.program("culprits"))
    gaps = column("""SELECT start_ns - lag(start_ns + duration_ns) OVER (ORDER BY start_ns)
                     FROM pauses ORDER BY start_ns""")[1:]
    assert len(gaps) > 200 and min(gaps) >= 0


def test_causes(compiler):
    facts = record(compiler.program("causes"))
    causes = {"allocation": "allocation", "explicit": "explicit", "external_memory": "external",
              "mutation": "mutation", "array": "array"}
    for name, cause in causes.items():
        found = query("""SELECT cause, exact FROM collections JOIN stack_sites USING (stack_id)
                         WHERE kind = 'minor' AND function = ? AND stack_id IN
                         (SELECT stack_id FROM stack_frames WHERE function = 'Probe.measure')""",
                      f"Causes.{name}")
        assert len(found) == facts[name]["minor"], name
        assert {row["cause"] for row in found} - {"cycle"} == {cause}, name
    assert column("SELECT DISTINCT exact FROM collections WHERE cause = 'mutation'") == [0]
    assert column("""SELECT DISTINCT exact FROM collections
                     WHERE kind = 'minor' AND cause IN ('allocation', 'explicit')""") == [1]


@pytest.mark.portable
def test_a_recorded_stack_equals_the_runtimes(compiler):
    result = gcwhy("record", "--", compiler.program("nested"))
    assert program_frames(explicit_stack()) == expected_stack(result.stdout)


def test_direct_recursion_collapses_and_mutual_recursion_is_kept(compiler):
    record(compiler.program("recursion"))
    direct, mutual = (
        column("SELECT function FROM stack_frames WHERE stack_id = ? ORDER BY depth", stack)
        for stack in column("SELECT stack_id FROM collections WHERE cause = 'explicit' "
                            "GROUP BY stack_id ORDER BY min(start_ns)"))
    assert direct[-2:] == ["Recursion.outer", "Recursion"]
    assert direct.count("Recursion.direct") <= 2
    assert mutual[-1] == "Recursion" and mutual.count("Recursion.pong") == 500
    assert scalar("SELECT collections FROM gc_functions WHERE function = 'Recursion.ping'") \
        == scalar("""SELECT count(*) FROM collections WHERE stack_id IN
                     (SELECT stack_id FROM stack_frames WHERE function = 'Recursion.ping')""")


def test_record_prints_the_top_sites_and_the_pauses(debian):
    result = gcwhy("record", "--", debian.program("culprits"))
    line = re.search(r"^fact pairs line (\d+)$", result.stdout, re.M)[1]
    assert re.search(rf"Culprits\.pairs.*culprits\.ml:{line}\b", result.stderr)
    assert "pause" in result.stderr and DATABASE in result.stderr
    assert "Culprits" not in result.stdout


def test_the_demo_names_its_mistakes(debian):
    record(debian.program("report"), env={"OCAMLRUNPARAM": ""})
    vias = {row["via"] for row in report("sites", DATABASE)["sites"]}
    assert {"Gc.compact", "String.split_on_char"} <= vias


def test_work_that_was_put_off_is_marked_as_inexact(compiler):
    record(compiler.program("deferred"))
    rows = report("sites", DATABASE, "--by", "function")["sites"]
    assert all(row["inexact"] == row["collections"] for row in rows
               if row["function"] == "Deferred.innocent")
    assert total(rows, "major", function="Deferred.large") > 0
    text = gcwhy("sites", DATABASE).stdout
    assert "may be due to other code]" in text and "note: OCaml puts some collections off" in text


def test_a_partial_application_is_named_as_one(native):
    record(native.compile("curried", b"""let add = Sys.opaque_identity (fun a b -> a + b)
        let () = for i = 1 to 100_000 do ignore (Sys.opaque_identity (add i : int -> int)) done"""))
    row = report("sites", DATABASE)["sites"][0]
    assert (row["line"], row["via"]) == (2, "(partial application)")


def test_each_call_of_gc_set_is_its_own_pause(compiler):
    record(compiler.program("deferred"))
    assert scalar("SELECT sum(pauses) FROM gc_sites WHERE via = 'Gc.set'") == 5


def test_figures_under_a_function_warn_of_cut_stacks(debian):
    record(debian.program("deep_stack"), 5000)
    for options in (["--under", "Deep_stack.in_the_gap"], ["--by", "caller"]):
        assert "lower bounds" in gcwhy("sites", DATABASE, *options, status=3).stderr
    assert "lower bounds" in gcwhy("sql", DATABASE, "SELECT * FROM gc_functions", status=3).stderr


def test_what_a_bigarray_asks_for_is_charged_to_the_stack_that_made_it(compiler):
    record(compiler.program("buffers"))
    rows = query("""SELECT function, kind, cause, exact, count(*) AS count
                    FROM collections JOIN stack_sites USING (stack_id) GROUP BY 1, 2, 3, 4""")
    for kind in ("minor", "major"):
        ours = [row for row in rows if row["function"] == "Buffers.buffer"]
        assert total(ours, "count", kind=kind) >= 0.9 * total(rows, "count", kind=kind) > 10, rows
        assert total(ours, "count", kind=kind, cause="external", exact=1) > 10, rows
    assert total(rows, "count", cause="other") <= 0.05 * total(rows, "count"), rows


def test_a_request_from_a_noalloc_stub_in_a_finaliser_walks_no_stale_stack(native):
    record(native.program("finaliser_request"), env=runtime_parameters("s=256k"))
    rows = query("""SELECT function, count(*) AS count FROM pauses JOIN stack_sites USING (stack_id)
                    GROUP BY 1""")
    assert total(rows, "count", function="Finaliser_request.returned") < 5 < total(rows, "count")


def test_the_first_stack_in_a_plugin_has_names(native):
    plugin = native.plugin("collects", b"let () = Gc.full_major (); print_newline ()\n")
    gcwhy("record", "--", native.program("loads"), plugin,
          env={"OCAML_PREFIX": str(native.ocaml.prefix)})  # for conda-forge's 4.14
    assert query("SELECT function, line FROM gc_sites WHERE file = 'collects.ml'") \
        == [{"function": "Collects", "line": 1}]
