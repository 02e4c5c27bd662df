"""Text on terminals of any width, colour, CSV and help."""

import csv
import fcntl
import io
import os
import pty
import re
import shlex
import struct
import subprocess
import termios
from collections import Counter
from contextlib import suppress

import pytest

from support.gcwhy import DATABASE, GCWHY, gcwhy, query, record, refusal, report
from support.processes import environment

COLOUR = re.compile(r"\x1b\[[\d;]*m")


def on_terminal(width, *arguments, **variables):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    output = b""
    with subprocess.Popen([GCWHY, *arguments], stdout=terminal, stderr=terminal,
                          env=environment({"TERM": "xterm", "NO_COLOR": "", **variables})):
        os.close(terminal)
        with open(reader, "rb", buffering=0) as screen, suppress(OSError):  # EIO is its end
            while piece := screen.read(65536):
                output += piece
    return output.decode().replace("\r\n", "\n")


def command_names():
    return re.findall(r"^  ([a-z]+) +[A-Z]", gcwhy("help").stdout, re.M)


@pytest.mark.parametrize("width", [50, 80, 200])
def test_reports_fit_and_lose_nothing(ruby_subject, width):
    ruby_subject.record()
    for command in "sites", "pauses", "log", "allocs", "stats", "heap", "top":
        piped = gcwhy(command, DATABASE).stdout
        shown = on_terminal(width, command, DATABASE, NO_COLOR="1")
        assert [line for line in shown.splitlines() if len(line) > width and " " in
                re.sub(r"^ +(#\d+ +)?", "", line)] == []
        assert Counter(re.sub(r"[\s#]", "", shown)) == Counter(re.sub(r"[\s#]", "", piped))


def test_wide_characters_keep_columns_aligned(debian):
    record(debian.program("culprits"))
    lines = on_terminal(80, "sql", DATABASE, "SELECT '日本語' AS a, 'x' AS b UNION ALL"
                        " SELECT 'cafe\u0301', 'y'", NO_COLOR="1").splitlines()
    assert lines == ["a       b", "日本語  x", "cafe\u0301    y"]


def test_colour_is_only_for_a_terminal_that_wants_it(debian):
    record(debian.program("culprits"))
    for arguments in ("pauses", DATABASE), ("pauses", "missing"):
        coloured = on_terminal(100, *arguments)
        assert COLOUR.search(coloured)
        for variables in {"NO_COLOR": "1"}, {"TERM": "dumb"}:
            assert on_terminal(100, *arguments, **variables) == COLOUR.sub("", coloured)
        result = gcwhy(*arguments, status=None, env={"TERM": "xterm"})
        assert "\x1b" not in result.stdout + result.stderr
    assert "\x1b" not in on_terminal(100, "pauses", DATABASE, "--json")


def test_bars_follow_the_counts(debian):
    record(debian.program("culprits"))
    counts = [row["pauses"] for row in report("pauses", DATABASE)["histogram"]]
    lines = gcwhy("pauses", DATABASE).stdout.split("total\n")[1].splitlines()[:len(counts)]
    for line, count in zip(lines, counts):
        assert 0 <= line.count("#") - 40 * count / max(counts) + 1e-9 < 1.01


def test_data_is_not_sent_to_a_terminal(debian):
    record(debian.program("culprits"))
    assert "pipe" in on_terminal(200, "export", DATABASE, "--format=pprof", "-o", "-")
    assert on_terminal(80, "sql", DATABASE, "--csv", "SELECT char(27) AS a") == "a\n\\x1b\n"


def read_csv(*arguments):
    output = subprocess.run([GCWHY, "sql", DATABASE, "--csv", *arguments], capture_output=True,
                            env=environment(), check=True).stdout
    return list(csv.reader(io.StringIO(output.decode(), newline="")))


def test_csv_has_the_rows_as_they_are(debian):
    record(debian.program("culprits"))
    texts = "SELECT 'a,b' AS [x,y], 'say \"é\"', 'two' || char(13, 10) || 'lines', NULL, -1, 0.5"
    for sql in "SELECT * FROM pauses", "SELECT * FROM gc_sites", texts:
        rows = query(sql)
        assert read_csv(sql) == [list(rows[0]), *(["" if value is None else str(value)
                                                   for value in row.values()] for row in rows)]
    assert read_csv("SELECT id FROM pauses LIMIT 0") == [["id"]]
    assert "--json" in refusal("sql", DATABASE, "SELECT 1", "--csv", "--json", status=2)


def test_csv_holds_no_formula(debian):
    record(debian.program("culprits"))
    assert read_csv("VALUES ('=1+1', '-cmd|x', '@SUM(A1)', '@name', '-12')")[1] == \
        ["'=1+1", "'-cmd|x", "'@SUM(A1)", "@name", "-12"]


def test_each_commands_help_fits_and_has_an_example_of_right_usage():
    assert len(command_names()) == 21
    for name in command_names():
        text = gcwhy(name, "--help").stdout
        assert max(map(len, on_terminal(60, name, "--help", NO_COLOR="1").splitlines())) <= 60
        [example] = re.findall(rf"^Example: gcwhy ({name} .*)", text, re.M)
        if name != "gdb":  # its source does not exist here, nor a process beyond pid_max
            words = shlex.split(example.replace("4121", "99999999"))
            assert gcwhy(*words, status=None).returncode in (0, 1, 127), example
