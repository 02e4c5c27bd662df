"""`record` follows exec and fork, and keeps each process's history apart."""

import os
from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, gcwhy, query, record, recorded_counts, report, scalar, total,
                           under_run)


def minor_by_function(process_id):
    """Without the collection that OCaml 5's interpreter makes before the program starts."""
    rows = query("""SELECT function, sum(minor) AS minor FROM gc_sites
                    WHERE process_id = ? AND minor AND file IS NOT NULL
                    GROUP BY function""", process_id)
    return {row["function"]: row["minor"] for row in rows}


@pytest.mark.parametrize("script", ['exec "$@"', '"$@"; true', 'exec env X=1 "$@"'])
def test_a_wrapper_is_followed(compiler, script):
    Path("wrapper").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod("wrapper", 0o755)
    facts = record("env", "./wrapper", compiler.program("culprits"))
    assert recorded_counts() == facts["total"]
    assert scalar("SELECT pid FROM processes") == facts["pairs"]["thread"]


def test_each_exec_has_its_own_history(compiler):
    facts = record(compiler.program("execs"), compiler.program("culprits"))
    first, second = query("SELECT id, pid FROM processes ORDER BY started_at")
    assert first["pid"] == second["pid"]
    assert minor_by_function(first["id"]) == {"Execs.before": facts["before"]["minor"]}
    assert scalar("SELECT sum(minor) FROM gc_sites WHERE process_id = ?", second["id"]) \
        == facts["total"]["minor"]


def test_an_exec_is_not_a_missed_snapshot(debian_ruby):
    """This is how `bundle exec` starts a program."""
    script = f"exec {str(debian_ruby.executable)!r}, '-e', 'GC.start'"
    assert "missing" not in gcwhy("record", "--heap", "--", debian_ruby.executable,
                                  "-e", script).stderr
    assert scalar("SELECT count(*) FROM processes") == 2
    assert report("top", DATABASE)["warnings"] == report("stats", DATABASE)["warnings"] == []


def test_a_forked_child_has_its_own_history_from_the_fork(compiler):
    facts = record(compiler.program("forks"))
    parent, child = query("SELECT id, pid, parent_pid FROM processes ORDER BY started_at")
    assert (child["pid"], child["parent_pid"]) == (facts["child"]["thread"], parent["pid"])
    assert minor_by_function(child["id"]) == {"Forks.child": facts["child"]["minor"]}
    assert minor_by_function(parent["id"]) == {"Forks.before": facts["before"]["minor"],
                                               "Forks.after": facts["after"]["minor"]}


def test_a_forked_child_never_writes_into_its_parents_ring(compiler):
    with under_run(compiler.program("forks")) as process:
        sites = report("sites", "-p", process.pid)["sites"]
    facts = process.facts
    assert total(sites, "minor", file="forks.ml") \
        == facts["before"]["minor"] + facts["after"]["minor"]
    assert "Forks.child" not in {row["function"] for row in sites}
