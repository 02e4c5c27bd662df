"""GDB's commands answer as the shell's do."""

import json

import pytest

from support.gcwhy import GCWHY, gcwhy, gdb, recorded_counts, report, under_run
from support.processes import Process, run

pytestmark = pytest.mark.unsanitized

REPORTS = {"stats": "counters", "sites": "sites", "pauses": "summary", "log": "collections",
           "stack": "threads", "heap": "types"}


def test_every_report_on_a_core(compiler):
    with under_run(compiler.program("culprits")) as process:
        core = process.core()
    commands = [f"gc-{name} --json" for name in REPORTS] + ["gc-sites", "gc-export -o export.db"]
    *answers, text, _ = gdb(commands, compiler.executable("culprits"), core)
    for (name, key), answer in zip(REPORTS.items(), answers, strict=True):
        assert json.loads(answer)[key] == report(name, core)[key], name
    assert text == gcwhy("sites", core).stdout
    assert recorded_counts(database="export.db") == process.facts["total"]


def test_counters_of_an_attached_process_and_its_survival(compiler):
    with Process(compiler.program("counters"), "runtime") as process:
        [stats] = gdb(["gc-stats --json"], "-p", process.pid)
        assert process.finish() == 0
    counters = {row["name"]: row["value"] for row in json.loads(stats)["counters"]}
    assert process.facts["counters"].items() <= counters.items()


@pytest.mark.parametrize("command, cause", [("gc-stats", "core"), ("gc-sites --by x", "--by")])
def test_a_mistake_is_an_error_without_a_traceback(command, cause):
    result = run(GCWHY, "gdb", "-nx", "-batch", "-ex", command, status=1)
    assert cause in result.stderr and "Traceback" not in result.stderr


def test_each_command_has_help():
    names = [*REPORTS, "export", "sql", "record"]
    for name, text in zip(names, gdb([f"help gc-{name}" for name in names]), strict=True):
        assert f"gc-{name}" in text
