"""The files that `record` and `export` write."""

import fcntl
import os
import re
from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, GCWHY, change_database, gcwhy, gdb, query, record,
                           recorded_counts, refusal, report, scalar, under_run)
from support.processes import Process, run

PUBLIC_COLUMNS = {
    "processes": "id pid parent_pid command runtime runtime_version mode recorded_ns lost_events",
    "collections": "id process_id kind cause compactions start_ns heap_before heap_after thread "
                   "stack_id exact",
    "pauses": "id process_id collection_id phase start_ns duration_ns cpu_ns thread stack_id",
    "stack_frames": "stack_id depth function file line",
    "gc_sites": "process_id function file line via collections minor major pause_ns max_pause_ns",
    "gc_functions": "process_id function collections pause_ns",
    "allocation_sites": "process_id function file line samples bytes live_bytes promoted_bytes",
    "snapshots": "id process_id taken_at complete",
    "counters": "snapshot_id name value",
    "heap_by_type": "snapshot_id type count size",
    "objects": "snapshot_id address type size external_size reachable retained_size "
               "retained_external_size dominator",
    "refs": "snapshot_id src dst label exact",
    "roots": "snapshot_id kind name address retained_size retained_external_size",
}


def mode(path):
    return os.stat(path).st_mode & 0o777


def test_the_public_tables_work_in_a_stock_sqlite3_shell(debian):
    record(debian.program("culprits"))
    for table, columns in PUBLIC_COLUMNS.items():
        run("sqlite3", DATABASE, f"SELECT {', '.join(columns.split())} FROM {table}")
    assert "Culprits.pairs" in run("sqlite3", DATABASE, "select * from gc_sites limit 1").stdout
    assert run("sqlite3", DATABASE, "PRAGMA integrity_check").stdout == "ok\n"
    assert scalar("PRAGMA application_id") != 0 and scalar("PRAGMA user_version") != 0


def test_record_leaves_one_private_file(debian):
    record(debian.program("culprits"), umask=0)
    assert os.listdir() == [DATABASE]
    assert mode(DATABASE) == 0o600


def test_an_earlier_database_becomes_old(debian):
    gcwhy("record", "-o", "my.db", "--", debian.program("causes"))
    earlier = Path("my.db").read_bytes()
    gcwhy("record", "-o", "my.db", "--", debian.program("culprits"))
    assert Path("my.db.old").read_bytes() == earlier
    assert scalar("SELECT command FROM processes", database="my.db").endswith("culprits")


def contents(*names):
    return [Path(name).read_bytes() for name in names]


@pytest.mark.unsanitized
def test_no_file_comes_and_goes_while_the_program_runs(debian, tool):
    """dune fails if a file vanishes while it reads its source tree."""
    tool("strace")
    run("strace", "-o", "calls", "-e", "trace=openat", GCWHY, "record", "--",
        debian.program("culprits"))
    created = re.findall(r'gcwhy\.db([-a-z]*)", O_\w+\|O_CREAT', Path("calls").read_text())
    assert set(created) == {"", "-wal", "-shm"}


def test_five_earlier_recordings_are_kept_with_their_journals(debian):
    names = [f"{DATABASE}.old{number}" for number in ("", ".2", ".3", ".4", ".5")]
    made = []
    for _ in range(6):
        assert "deleted" not in gcwhy("record", debian.program("doomed")).stderr
        made = contents(DATABASE) + made
    Path(f"{DATABASE}.old-wal").write_text("of the second newest")
    Path(f"{DATABASE}.old.5-wal").write_text("of the oldest")
    assert f"deleted from {names[-1]}" in gcwhy("record", debian.program("doomed")).stderr
    assert contents(*names) == made[:5]
    assert sorted(os.listdir()) == sorted([DATABASE, *names, f"{DATABASE}.old.2-wal"])
    assert contents(f"{DATABASE}.old.2-wal") == [b"of the second newest"]


def test_a_journal_whose_database_was_moved_away_is_kept(debian):
    Path(f"{DATABASE}-wal").write_text("the latest events")
    record(debian.program("doomed"))
    assert contents(f"{DATABASE}.old-wal") == [b"the latest events"]


def test_an_export_keeps_earlier_live_snapshots(debian_service):
    with Process(*debian_service.command("sleep")) as process:
        export = ["export", "-p", process.pid, "-o", "h.db"]
        for _ in range(2):
            assert report(*export, "--append")["notes"] == []
        series = contents("h.db")
        assert "kept as h.db.old" in gcwhy(*export).stdout
        single = contents("h.db")
        gcwhy("export", process.core(), "-o", "h.db")
    assert contents("h.db.old", "h.db.old.2") == single + series
    assert scalar("SELECT count(*) FROM snapshots", database="h.db.old.2") == 2


@pytest.mark.unsanitized
def test_an_export_in_gdb_keeps_earlier_live_snapshots(debian):
    with Process(debian.program("doomed")) as process:
        gdb(["gc-export -o h.db", "shell cp h.db first.db", "gc-export -o h.db"], "-p", process.pid)
    assert contents("h.db.old") == contents("first.db")


def test_an_export_replaces_only_that_of_one_core(debian):
    with Process(debian.program("doomed")) as process:
        export = ["export", process.core(), "-o", DATABASE]
    gcwhy(*export)
    gcwhy(*export)
    assert not list(Path().glob("*.old"))
    for make_unique in (lambda: gcwhy(*export, "--append"),
                        lambda: change_database("PRAGMA user_version = 999")):
        make_unique()
        earlier = contents(DATABASE)
        gcwhy(*export)
        assert contents(f"{DATABASE}.old") == earlier


def test_an_export_leaves_a_database_that_another_is_appending_to(debian):
    with Process(debian.program("doomed")) as process:
        export = ["export", "-p", process.pid, "-o", "h.db"]
        gcwhy(*export)
        with open("h.db") as in_use:
            fcntl.flock(in_use, fcntl.LOCK_EX)
            assert "another export" in refusal(*export)
    assert os.listdir() == ["h.db"]


def test_a_run_that_records_nothing_keeps_the_earlier_database(debian):
    expected = record(debian.program("culprits"))["total"]
    gcwhy("record", "--", "true")
    assert os.listdir() == [DATABASE]
    assert recorded_counts() == expected


def test_an_export_answers_as_its_core_does(compiler):
    with under_run(compiler.program("culprits")) as process:
        core = process.core()
    gcwhy("export", core, "-o", "export.db", umask=0)
    assert mode("export.db") == 0o600
    assert recorded_counts(database="export.db") == process.facts["total"]
    for command, key in [("sites", "sites"), ("pauses", "summary"), ("log", "collections"),
                         ("stats", "counters"), ("stack", "threads"), ("heap", "types")]:
        assert report(command, "export.db")[key] == report(command, core)[key], command


def test_a_database_survives_a_second_export(debian):
    record(debian.program("culprits"))
    gcwhy("export", DATABASE, "-o", "copy.db")
    for table in PUBLIC_COLUMNS:
        everything = f"SELECT * FROM {table}"
        assert query(everything, database="copy.db") == query(everything), table


def test_sql_cannot_change_the_database(debian):
    expected = record(debian.program("culprits"))["total"]
    refusal("sql", DATABASE, "DELETE FROM collections")
    assert recorded_counts() == expected
