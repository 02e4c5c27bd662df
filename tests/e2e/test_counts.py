"""Recorded collections equal the runtime's own counts, and recording changes none of them."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, gcwhy, query, record, recorded_counts, report, scalar
from support.gcwhy import values_by_name
from support.ocaml import exit_statistics, runtime_parameters
from support.processes import facts_in, prctl, run
from support.workloads import menhir_command, ocamlopt_command

PRINT_STATISTICS = runtime_parameters("v=0x400")
PR_SET_MDWE, PR_GET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN = 65, 66, 1


def assert_counts_match_exit_statistics(command):
    statistics = exit_statistics(gcwhy("record", "--", *command, env=PRINT_STATISTICS).stderr)
    assert statistics["minor_collections"] > 50 and statistics["major_collections"] > 1
    assert recorded_counts() == {"minor": statistics["minor_collections"],
                                 "major": statistics["major_collections"],
                                 "compactions": statistics.get("compactions", 0)}
    assert query("SELECT lost_events, unseen_collections, times_are_lower_bounds FROM processes") \
        == [{"lost_events": 0, "unseen_collections": 0, "times_are_lower_bounds": 0}]
    return statistics


@pytest.mark.portable
def test_events_and_totals_equal_the_runtimes_counts(compiler):
    expected = record(compiler.program("culprits"))["total"]
    assert recorded_counts() == expected
    assert query("""SELECT sum(minor) AS minor, sum(major) AS major,
                           sum(compactions) AS compactions FROM gc_sites""") == [expected]
    assert query("SELECT runtime, runtime_version, mode FROM processes") == [
        {"runtime": "ocaml", "runtime_version": compiler.ocaml.version, "mode": compiler.mode}]


def test_menhir(debian):
    assert_counts_match_exit_statistics(menhir_command(levels=60))
    assert scalar("SELECT file FROM gc_sites LIMIT 1").endswith(".ml")


def test_ocamlopt(native):
    assert_counts_match_exit_statistics(ocamlopt_command(native.ocaml, functions=100))
    assert scalar("SELECT count(*) FROM gc_functions WHERE function LIKE 'Typecore.%'") > 0


@pytest.mark.portable
def test_stripped_executable(native):
    run("strip", shutil.copy(native.program("culprits"), "stripped"))
    facts = record("./stripped")
    assert recorded_counts() == facts["total"]
    assert query("SELECT line, minor FROM gc_sites WHERE function = 'Culprits.pairs' AND minor") \
        == [{"line": facts["pairs"]["line"], "minor": facts["pairs"]["minor"]}]


def test_bytecode_with_its_own_runtime(bytecode):
    facts = record(replace(bytecode, flags=("-g", "-custom")).program("culprits"))
    assert recorded_counts() == facts["total"]
    assert scalar("SELECT sum(minor) FROM gc_sites WHERE function = 'Culprits.pairs'") \
        == facts["pairs"]["minor"]


def test_without_debug_information_counts_stay_right(compiler):
    facts = record(replace(compiler, flags=()).program("culprits"))
    assert recorded_counts() == facts["total"]
    if compiler.is_native:
        assert scalar("SELECT sum(minor) FROM gc_sites WHERE function = 'Culprits.pairs'") \
            == facts["pairs"]["minor"]


@pytest.mark.portable
def test_record_ends_with_the_counters(compiler):
    result = gcwhy("record", "--", compiler.program("culprits"), env=PRINT_STATISTICS)
    statistics = exit_statistics(result.stderr)
    names = ["minor_collections", "major_collections", "minor_words", "promoted_words"]
    counters = report("stats", DATABASE)["counters"]
    assert values_by_name(counters, names) == {name: statistics[name] for name in names}


@pytest.mark.portable
def test_recording_changes_neither_output_nor_collections(compiler):
    command = [compiler.program("causes")]
    bare = run(*command, env=PRINT_STATISTICS)
    recorded = gcwhy("record", "--", *command, env=PRINT_STATISTICS)
    assert exit_statistics(bare.stderr)["minor_collections"] > 0
    assert exit_statistics(recorded.stderr) == exit_statistics(bare.stderr)
    assert repeatable_facts(recorded.stdout) == repeatable_facts(bare.stdout)


def repeatable_facts(output):
    return {subject: {name: facts[name] for name in ("minor", "major", "compactions")}
            for subject, facts in facts_in(output).items()}


def test_recording_changes_nothing_that_menhir_writes(debian):
    command = menhir_command(levels=60)
    bare = run(*command, env=PRINT_STATISTICS)
    parser = Path("parser.ml").read_bytes()
    Path("parser.ml").unlink()
    assert assert_counts_match_exit_statistics(command) == exit_statistics(bare.stderr)
    assert Path("parser.ml").read_bytes() == parser


def test_the_programs_own_hooks_keep_working(compiler):
    program = compiler.program("hooks")
    bare = facts_in(run(program, "chain").stdout)
    facts = record(program, "chain")
    assert min(bare["calls"].values()) > 0
    assert facts["calls"] == bare["calls"]
    assert recorded_counts() == facts["total"]


def test_a_hook_that_displaces_the_recorders_leaves_no_wrong_count(compiler):
    program = compiler.program("hooks")
    facts = record(program, "replace")
    assert facts["calls"] == facts_in(run(program, "replace").stdout)["calls"]
    seen = scalar("SELECT total(collections) FROM gc_sites")
    unseen = scalar("SELECT unseen_collections FROM processes")
    assert seen + unseen == facts["total"]["minor"] + facts["total"]["major"]


def test_where_code_cannot_be_patched_times_are_marked_and_counts_right(compiler):
    if prctl(PR_GET_MDWE, 0) < 0:
        pytest.skip("this kernel has no PR_SET_MDWE")
    facts = record(compiler.program("culprits"),
                   preexec_fn=lambda: prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN))
    assert recorded_counts() == facts["total"]
    assert scalar("SELECT times_are_lower_bounds FROM processes") == 1
    result = gcwhy("pauses", DATABASE, status=None)
    assert "lower bound" in result.stdout + result.stderr
