"""The lines of ObjectSpace.trace_object_allocations, against what Ruby itself says of them."""

from pathlib import Path

from support.cores import Core
from support.gcwhy import report
from support.processes import Process

LINES = """SELECT address, function, file, line, bytes FROM object_allocations
           JOIN stack_frames USING (stack_id)"""
TRACER = "SELECT address FROM objects WHERE type = 'Object' AND address IN " \
         "(SELECT src FROM refs JOIN objects ON address = dst " \
         " WHERE type = 'TracePoint')"


def start(ruby):
    return Process(*ruby.command("traced", options=["--disable-gems"]))


def truth():
    rows = (line.split("\t") for line in Path("truth.tsv").read_text().splitlines())
    return {int(address): (file, int(line), int(size)) for address, file, line, size in rows}


def traced(*source, status=0):
    answer = report("sql", *source, LINES, status=status)
    return {row["address"]: row for row in answer["rows"]}, answer["warnings"]


def count_true(rows):
    """Checks each row of an object that the program has described."""
    found = [(rows[address], each) for address, each in truth().items() if address in rows]
    for row, expected in found:
        assert (row["file"], row["line"], row["bytes"]) == expected
    return len(found)


def test_a_core_has_the_line_and_size_of_each_traced_object(ruby):
    with start(ruby) as process:
        core = process.core()
    rows, _ = traced(core)
    assert count_true(rows) == len(truth()) == 901
    assert process.facts["early"]["address"] not in rows
    assert rows[next(iter(truth()))]["function"] == "String#*"


def test_a_process_has_lines_only_while_it_traces(debian_ruby):
    with start(debian_ruby) as process:
        assert count_true(traced("-p", process.pid)[0]) == len(truth())
        process.advance()
        assert traced("-p", process.pid)[0] == {}


def test_damaged_entries_are_left_out_with_a_warning(debian_ruby):
    data_pointer, object_table, table_end, table_entries, entry_size, path = 32, 24, 40, 48, 24, 24
    with start(debian_ruby) as process:
        name = process.core()
    [tracer] = report("sql", name, TRACER)["rows"]
    core = Core(name)
    table = core[core[tracer["address"] + data_pointer] + object_table]
    entries = range(core[table + table_entries],
                    core[table + table_entries] + entry_size * core[table + table_end], entry_size)
    kept = truth()
    first, second = [entry for entry in entries if core[entry + 8] in kept
                     and core[entry] != 2 ** 64 - 1][:2]
    core[first + 16] = 8
    core[core[second + 16] + path] = table
    rows, [warning] = traced(name, status=3)
    assert count_true(rows) == len(kept) - 2 and "2 of their entries are broken" in warning

    core[table + table_entries] = 8
    rows, [warning] = traced(name, status=3)
    assert rows == {} and "traced allocations cannot be read" in warning
