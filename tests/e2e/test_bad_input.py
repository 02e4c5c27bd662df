"""Bad input gets one message, with the true cause and the next step."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, gcwhy, record, refusal
from support.processes import Process, prctl, run

pytestmark = pytest.mark.damaged_input
PR_CAPBSET_DROP, CAP_SYS_PTRACE = 24, 19
SHELL_THAT_WAITS = ["sh", "-c", "echo ready $$; read line"]


def assert_explains(message, cause):
    """The next step has lines of its own, after the cause."""
    assert re.search(cause, message, re.I), message
    assert len(message.splitlines()) > 1, message


def test_a_missing_file():
    message = refusal("stats", "nothing")
    assert "nothing" in message and re.search("no such file|does not exist", message, re.I)


@pytest.mark.parametrize("content", [b"", b"some text\n", b"\x7fELF" + bytes(200)],
                         ids=["empty", "text", "broken ELF"])
def test_a_file_that_is_not_a_core(content):
    Path("input").write_bytes(content)
    assert_explains(refusal("stats", "input"), "input .*(not|neither|empty)")


def test_an_executable_in_place_of_its_core(debian):
    assert_explains(refusal("sites", debian.program("culprits")), "executable|program")


def test_another_programs_database():
    run("sqlite3", "other.db", "CREATE TABLE t (x)")
    assert_explains(refusal("sites", "other.db"), "other.db .*gcwhy")


def test_a_database_from_a_later_release(debian):
    record(debian.program("causes"))
    run("sqlite3", DATABASE, "PRAGMA user_version = 999")
    assert_explains(refusal("sites", DATABASE), "later|newer")


def test_a_truncated_core(debian):
    with Process(debian.program("culprits")) as process:
        core = process.core()
    os.truncate(core, core.stat().st_size // 2)
    result = gcwhy("heap", core, status=None)
    assert result.returncode in (1, 3)
    assert re.search("truncated|cut short", result.stderr), result.stderr


def test_no_supported_runtime():
    with Process(*SHELL_THAT_WAITS) as process:
        messages = refusal("stats", "-p", process.pid), refusal("stats", process.core())
    for message in messages:
        assert_explains(message, "(?s)runtime.*OCaml")


def test_recording_a_program_without_a_runtime_keeps_its_status():
    result = gcwhy("record", "--", "sh", "-c", "exit 7", status=7)
    assert_explains(result.stderr, "OCaml")
    assert os.listdir() == []


def test_an_unknown_version(unsupported):
    with Process(*unsupported.command("standalone")) as process:
        messages = refusal("stats", "-p", process.pid), refusal("heap", process.core())
    for message in messages:
        assert_explains(message, r"(?s)OCaml.*4\.13")


def test_recording_an_unknown_version_leaves_the_program_alone(unsupported):
    result = gcwhy("record", "--", *unsupported.command("standalone"))
    assert result.stdout.endswith("finished\n")
    assert_explains(result.stderr, r"(?s)OCaml.*4\.13")
    assert os.listdir() == []


def test_no_such_pid():
    beyond_any_pid = Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert_explains(refusal("stats", "-p", beyond_any_pid), f"no .*process.*{beyond_any_pid}")


def test_no_permission(debian):
    # Only CAP_SYS_PTRACE can read a process whose executable is unreadable, or root's own.
    os.chmod(shutil.copy(debian.program("culprits"), "app"), 0o111)
    with Process("./app") as process:
        message = refusal("stats", "-p", process.pid,
                          preexec_fn=lambda: prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE))
    assert_explains(message, "permi|not allowed|may not")


@pytest.mark.parametrize("launcher", ["record", "run"])
def test_a_static_executable(debian, launcher):
    static = replace(debian, flags=("-ccopt", "-static -w"))
    assert_explains(refusal(launcher, "--", static.program("standalone")), "static")


@pytest.mark.parametrize("launcher", ["record", "run"])
def test_a_program_that_does_not_exist(launcher):
    assert "no-such-program" in refusal(launcher, "--", "no-such-program")


def test_an_unwritable_database_is_refused_before_the_program_runs(debian):
    assert "missing" in refusal("record", "-o", "missing/my.db", "--", debian.program("culprits"))


def test_a_mistake_in_sql(debian):
    record(debian.program("causes"))
    assert "no such table: absent" in refusal("sql", DATABASE, "SELECT * FROM absent")


@pytest.mark.parametrize("arguments, culprit", [
    (["frobnicate"], "frobnicate"),
    (["sites", "--frobnicate", DATABASE], "--frobnicate"),
    (["sites", "--by", "colour", DATABASE], "colour"),
    (["sites", "--longer-than", "soon", DATABASE], "soon"),
    (["stats", "-p", "abc"], "abc"),
    (["record"], "record"),
])
def test_wrong_usage(arguments, culprit):
    assert culprit in refusal(*arguments, status=2)
