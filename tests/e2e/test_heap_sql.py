"""The heap's tables, the named queries, scripts, appending and diff."""

import shutil
import sqlite3
from pathlib import Path

import pytest

from support.gcwhy import (GCWHY, column, gcwhy, query, record, refusal, report, scalar, total,
                           under_run)
from support.processes import Process, run

DATABASE = {"database": "heap.db"}


@pytest.fixture
def leak(debian):
    """Two snapshots in heap.db, between which a leak doubles. Gives the second's facts."""
    with under_run(debian.program("leaks"), "table") as process:
        gcwhy("export", "-p", process.pid, "-o", "heap.db", "--append", "--strings")
        process.advance()
        gcwhy("export", "-p", process.pid, "-o", "heap.db", "--append", "--strings")
    facts = process.facts
    return {**facts["second"], "growth": facts["second"]["bytes"] - facts["first"]["bytes"]}


def test_append_adds_a_snapshot_of_the_same_process(leak):
    assert column("SELECT process_id FROM snapshots", **DATABASE) == [1, 1]
    assert scalar("SELECT sum(minor) FROM gc_sites", **DATABASE) == scalar(
        "SELECT value FROM counters WHERE name = 'minor_collections' AND snapshot_id = 2",
        **DATABASE)
    sizes = [report("top", "heap.db", *choice)["holders"][0]["retained_size"]
             for choice in (["--snapshot", 1], [])]
    [holder, *_] = report("diff", "heap.db")["holders"]
    assert (holder["name"], holder["size_change"]) == ("Store field 0", leak["growth"])
    assert [holder["old_size"], holder["new_size"]] == sizes
    assert "itself" in refusal("diff", "heap.db", "--from", 2, status=2)


def test_the_tables_agree_with_a_walk_in_sql(leak):
    assert scalar("""
        WITH RECURSIVE reached(address) AS (
            SELECT address FROM roots WHERE snapshot_id = 2
            UNION SELECT dst FROM reached JOIN refs ON snapshot_id = 2 AND src = address)
        SELECT count(*) FROM reached""", **DATABASE) \
        == scalar("SELECT count(*) FROM objects WHERE snapshot_id = 2 AND reachable", **DATABASE) \
        == scalar("SELECT sum(count) FROM heap_by_type WHERE snapshot_id = 2", **DATABASE)
    assert query("""SELECT kind, name FROM roots WHERE snapshot_id = 2
                    ORDER BY retained_size DESC LIMIT 1""", **DATABASE) \
        == [{"kind": "global", "name": "Store field 0 (store.ml:4)"}]


def test_each_named_query(leak):
    def rows(name, *arguments):
        untested.remove(name)
        return report("sql", "heap.db", name, *arguments)["rows"]

    untested = {row["name"] for row in report("sql")["queries"]}
    address, holder = hex(leak["address"]), "Store field 0 (store.ml:4)"
    assert leak["bytes"] in [row["retained_size"] for row in rows("largest_retainers")
                             if row["address"] == address]
    assert rows("largest_holders")[0]["name"] == holder
    assert rows("largest_objects")[0]["type"] == "custom channel"
    [referrer] = [row for row in rows("referrers", address) if row["reachable"]]
    assert (referrer["referrer"], referrer["label"]) == ("block tag 0 size 3", "[1]")
    assert [row["address"] for row in rows("references", referrer["address"])] == [address]
    path = rows("path_to_root", leak["address"])
    assert (path[0]["address"], path[1]["address"], path[-1]["root"]) \
        == (address, referrer["address"], holder)
    assert {"holder": holder, "count": 10_000}.items() <= rows("holders_of_type", "str*")[0].items()
    assert total(rows("growth")[:2], "size_change") == leak["growth"]
    assert rows("holder_growth")[0]["size_change"] == leak["growth"]
    assert rows("duplicate_strings")[0]["copies"] == 2
    assert rows("longest_pauses")[0]["duration_ns"] \
        == scalar("SELECT max(duration_ns) FROM pauses", **DATABASE)
    assert rows("holder_sites") == []  # nothing was sampled
    assert not untested
    assert "not an address" in refusal("sql", "heap.db", "referrers", "table", status=2)
    assert "No rows" in gcwhy("sql", "heap.db", "referrers", "0x10").stdout
    assert ":address" in refusal("sql", "heap.db", "referrers", status=2)
    assert "no query named" in refusal("sql", "heap.db", "largest_things", status=2)


def test_sql_reads_the_heap_of_a_live_process(debian):
    with under_run(debian.program("leaks"), "table") as process:
        leak = process.facts["first"]
        assert report("sql", "-p", process.pid, "SELECT retained_size FROM objects "
                      "WHERE address = ?", leak["address"])["rows"] \
            == [{"retained_size": leak["bytes"]}]


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"),
                                               ("utf-8", "\r")])
def test_a_script(leak, encoding, newline):
    script = "-- Two statements.\nSELECT 'é' AS a;\nSELECT count(*) AS b\nFROM snapshots\n"
    Path("a.sql").write_text(script, encoding=encoding, newline=newline)
    assert report("sql", "heap.db", "-f", "a.sql")["rows"] == [{"a": "é"}, {"b": 2}]
    assert report("sql", "heap.db", "-f", "-", input=script)["rows"] == [{"a": "é"}, {"b": 2}]
    assert "missing.sql" in refusal("sql", "heap.db", "-f", "missing.sql")


@pytest.mark.parametrize("change", [
    "UPDATE packed_objects SET type_id = 1e6", "UPDATE heap_refs SET dst = dst + 1",
    "DELETE FROM heap_refs",
    "DELETE FROM packed_objects WHERE size = 24", "UPDATE heap_roots SET address = -address"])
def test_a_changed_graph_is_refused(leak, change):
    with sqlite3.connect("heap.db") as connection:
        connection.execute(change)
    assert "damaged" in refusal("why", "heap.db", "--type", "*")


@pytest.mark.parametrize("change", [
    "UPDATE packed_objects SET holder_id = 1e6", "UPDATE packed_objects SET parent_offset = 0",
    "DELETE FROM heap_roots",
    "DELETE FROM holders WHERE id = 0", "DELETE FROM heap_refs",
    "UPDATE packed_objects SET dominated_count = -5"])
def test_a_changed_path_is_refused(leak, change):
    address = scalar("SELECT max(address) FROM objects WHERE dominator", **DATABASE)
    with sqlite3.connect("heap.db") as connection:
        connection.execute(change)
    assert "damaged" in refusal("why", "heap.db", address)


def test_stored_answers_are_those_of_the_whole_graph(subject):
    """Without rows in top_objects, a report loads the graph and analyses it again."""
    with Process(GCWHY, "run", "--allocations=4K", "--", *subject.command()) as process:
        gcwhy("export", "-p", process.pid, "-o", "stored.db", "--strings")
    shutil.copy("stored.db", "whole.db")
    with sqlite3.connect("whole.db") as connection:
        connection.execute("DELETE FROM top_objects")
    addresses = column("SELECT address FROM objects WHERE address / 8 % 997 = 0 LIMIT 12",
                       database="stored.db")
    addresses += column("SELECT dominator FROM objects JOIN object_allocations USING (address)"
                        " WHERE dominator LIMIT 5", database="stored.db")
    addresses += [row["address"] + 8 for row in report("top", "stored.db")["objects"][:3]]
    for command, *rest in [["top"], ["top", "--limit=3"], *(["why", each] for each in addresses)]:
        stored, whole = (gcwhy(command, name, *rest, status=None) for name in
                         ("stored.db", "whole.db"))
        assert (stored.returncode, stored.stdout) == (whole.returncode, whole.stdout)


def test_diff_of_two_recordings_shows_what_a_fix_changed(debian):
    counts = []
    for name, words in (("old.db", "s=32k"), ("new.db", "s=256k")):
        counts.append(record(debian.program("culprits"), env={"OCAMLRUNPARAM": words}))
        run("mv", "gcwhy.db", name)
    answer = report("diff", "old.db", "new.db")
    assert [answer[side]["minor"] for side in ("old", "new")] \
        == [facts["total"]["minor"] for facts in counts]
    [pairs] = [row for row in answer["sites"] if row["name"] == "Culprits.pairs"]
    assert pairs["collections_change"] == counts[1]["pairs"]["minor"] - counts[0]["pairs"]["minor"]
    assert "fewer than two" in refusal("diff", "old.db")
    assert "holds no heap" in refusal("top", "old.db")
