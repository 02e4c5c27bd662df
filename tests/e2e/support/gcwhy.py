"""Runs the gcwhy under test, and reads what it answers."""

import json
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from support.processes import Process, facts_in, run, wait_until

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("GCWHY_BUILD_DIR", ROOT / "build")).resolve()
GCWHY = BUILD / "bin" / "gcwhy"
RECORDER = BUILD / "lib" / "gcwhy" / "libgcwhy-recorder.so"
DATABASE = "gcwhy.db"
SMALL_RING = {"GCWHY_RING_EVENTS": "256"}


def gcwhy(*arguments, **options):
    return run(GCWHY, *arguments, **options)


def report(*arguments, **options):
    return json.loads(gcwhy(*arguments, "--json", **options).stdout)


def census(*arguments, **options):
    return {row["type"]: row for row in report("heap", *arguments, **options)["types"]}


def refusal(*arguments, status=1, **options):
    """The one message with which gcwhy declines."""
    result = gcwhy(*arguments, status=status, **options)
    assert result.stdout == ""
    assert result.stderr.startswith("gcwhy: ")
    assert result.stderr.count("gcwhy: ") == 1, result.stderr
    return result.stderr


def record(*command, **options):
    """Records into DATABASE, and returns the facts that the program reported."""
    return facts_in(gcwhy("record", "--", *command, **options).stdout)


def under_record(*command, **options):
    return Process(GCWHY, "record", "--", *command, **options)


def under_run(*command, **options):
    return Process(GCWHY, "run", "--", *command, **options)


def stop_in_collector(process):
    """Stops a busy program again and again, until that finds a collection in progress."""
    def is_in_collector():
        process.send(signal.SIGCONT)
        process.send(signal.SIGSTOP)
        wait_until(lambda: process.state == "T")
        return report("stats", "-p", process.pid)["in_progress"]

    wait_until(is_in_collector)


def gdb(commands, *arguments, executable=GCWHY, **options):
    """Runs commands in a fresh GDB, and returns what each printed on stdout."""
    separator = "<next command>"
    script = [word for command in commands
              for word in ("-ex", f"echo {separator}\\n", "-ex", command)]
    no_system_dwarf = "-iex=set debug-file-directory"  # glibc's takes long to unpack
    result = run(executable, "gdb", "-nx", "-batch", no_system_dwarf, *script,
                 "-ex", f"echo {separator}\\n", *arguments, **options)
    assert "Traceback" not in result.stderr and "Python Exception" not in result.stderr
    print(result.stderr)  # pytest shows it on failure
    return result.stdout.split(separator + "\n")[1:-1]


def query(sql, *parameters, database=DATABASE):
    """Rows as dictionaries, read without gcwhy."""
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql, parameters)]


def change_database(statement, *parameters):
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute(statement, parameters)


def column(sql, *parameters, **options):
    return [next(iter(row.values())) for row in query(sql, *parameters, **options)]


def scalar(sql, *parameters, **options):
    [value] = column(sql, *parameters, **options)
    return value


def source_type_share(database):
    """Of the reachable bytes that no OCaml closure retains, the share that is named by more than a
    tag and a size. A string or float counts only if the block that retains it does."""
    return scalar("""
        WITH RECURSIVE
          heap AS MATERIALIZED (SELECT address, dominator, size, type FROM objects WHERE reachable),
          outside(address, size, is_named) AS (
            SELECT address, size, type NOT GLOB 'block tag *' FROM heap
            WHERE dominator IS NULL AND type NOT GLOB 'closure*'
            UNION ALL
            SELECT h.address, h.size,
                   iif(type IN ('string', 'float'), is_named, type NOT GLOB 'block tag *')
            FROM outside JOIN heap AS h ON h.dominator = outside.address
            WHERE type NOT GLOB 'closure*')
        SELECT 1.0 * sum(size * is_named) / sum(size) FROM outside""", database=database)


def recorded_counts(**options):
    """In the form of Probe.report_counts."""
    [counts] = query("""SELECT sum(kind = 'minor') AS minor, sum(kind = 'major') AS major,
                               sum(compactions) AS compactions FROM collections""", **options)
    return counts


def sites_of(*source, **options):
    """Every row of gc_sites in a source, in a fixed order."""
    return report("sql", *source, ALL_SITES, **options)["rows"]


ALL_SITES = """SELECT function, file, line, via, collections, minor, major, pause_ns, max_pause_ns
               FROM gc_sites ORDER BY function, file, line, via""".replace("\n", " ")


def total(rows, name, **wanted):
    """The sum of a column over the rows that have the wanted values."""
    return sum(row[name] for row in rows if wanted.items() <= row.items())


def values_by_name(rows, names):
    return {row["name"]: row["value"] for row in rows if row["name"] in names}


def functions_by_thread(source):
    return {thread["thread"]: [frame["function"] for frame in thread["frames"]]
            for thread in report("stack", *source)["threads"]}
