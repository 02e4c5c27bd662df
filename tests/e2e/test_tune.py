"""tune's handling of programs. Gains in time are confirmed in tests/bench/tuning.py."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.gcwhy import GCWHY, gcwhy, refusal
from support.processes import environment, facts_in, run, wait_until

# Nine tenths of its time go to major collections that one setting avoids.
BLOCKS = b"""let table = Array.init 100_000 string_of_int
let () = for _ = 1 to 3000 do
  ignore (Probe.keep (Bigarray.(Array1.create char c_layout) 65536)) done
let () = Probe.report_counts "all"; ignore (Probe.keep table)"""
MANY_PAUSES = b"""\
let () = for i = 1 to 300_000 do ignore (Probe.keep (ref i)); Gc.minor () done
let status = open_in "/proc/self/status"
let () = try while true do print_endline (input_line status) done with End_of_file -> ()"""
DEFAULTS = {"OCAMLRUNPARAM": "b"}


@pytest.fixture
def blocks(debian):
    return debian.compile("wasteful", BLOCKS)


def await_end(pid):
    wait_until(lambda: not run("cat", f"/proc/{pid}/cmdline", status=None).stdout)


def shell(script, *arguments):
    return "--", "sh", "-c", script, "sh", *arguments


@pytest.mark.unsanitized  # a child's peak memory starts at the sanitizer's
def test_it_finds_the_setting_and_keeps_the_users_own(blocks):
    result = gcwhy("tune", *shell('echo "$OCAMLRUNPARAM" >> runs; exec "$1"', blocks), env=DEFAULTS)
    assert "up to 100 times" in result.stderr.splitlines()[0] and "fact" not in result.stdout
    [line] = [line for line in result.stdout.splitlines() if line.startswith("export ")]
    assert line.startswith("export OCAMLRUNPARAM=b,")
    before, after = (facts_in(run("sh", "-c", f"{setting}; {blocks}", env=DEFAULTS).stdout)["all"]
                     for setting in ("true", line))
    assert after["major"] < before["major"] / 4
    runs = Path("runs").read_text().split()
    assert len(runs) <= 100
    assert runs[-12:] == [runs[-12], runs[-11], runs[-11], runs[-12]] * 3  # they take turns


@pytest.mark.unsanitized
def test_the_peak_is_the_programs_own_after_gcwhy_has_read_a_long_recording(debian):
    program = debian.compile("many_pauses", MANY_PAUSES)
    answer = json.loads(gcwhy("tune", "--json", "--", program, env=DEFAULTS).stdout)
    peak = int(re.search(r"VmHWM:\s+(\d+)", run(program, env=DEFAULTS).stdout)[1]) * 1024
    assert answer["candidates"][0]["peak_resident_size"] == pytest.approx(peak, rel=0.25)


@pytest.mark.parametrize("harm, reason", [
    ("exit 7", "exit status 7"),
    ("ruby -e '$x = \"x\" * 60_000_000; sleep'", "more than 40.0 MiB")])
def test_a_harmful_candidate_is_dropped(blocks, debian_ruby, harm, reason):
    command = shell(f'[ "$OCAMLRUNPARAM" = b ] || {harm}; "$1"', blocks)
    answer = json.loads(gcwhy("tune", "--max-memory=40M", "--json", *command, env=DEFAULTS).stdout)
    present, *others = answer["candidates"]
    assert others and all(reason in each["dropped"] for each in others)
    assert present["dropped"] is None and (answer["has_gain"], answer["environment"]) == (0, {})


def test_a_program_that_hardly_allocates_has_no_gain(subject):
    no_gems = {"RUBYOPT": "--disable-gems"}  # with RubyGems, a fifth of the time goes to the GC
    assert "No gain" in gcwhy("tune", "--", *subject.command(), env=no_gems).stdout


def test_each_run_reads_a_file_on_standard_input(debian):
    Path("input").write_text("line\n")
    with open("input") as file:
        subprocess.run([GCWHY, "tune", *shell('cat >> seen; "$1"', debian.program("doomed"))],
                       stdin=file, env=environment(), check=True)
    assert Path("seen").read_text() == "line\n" * 5


def test_what_a_run_leaves_behind_is_ended(debian):
    gcwhy("tune", *shell('sleep 600 & echo $! >> pids; exec "$1"', debian.program("doomed")))
    for pid in Path("pids").read_text().split():
        await_end(pid)


def test_ctrl_c_ends_the_program_too():
    os.mkdir("temporary")
    with subprocess.Popen([GCWHY, "tune", *shell("sleep 600 & echo $! > pid; wait")],
                          env=environment({"TMPDIR": "temporary"})) as tune:
        wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
        tune.send_signal(signal.SIGINT)
    assert tune.returncode == -signal.SIGINT and os.listdir("temporary") == []
    await_end(Path("pid").read_text().strip())


@pytest.mark.parametrize("arguments, cause", [
    (["--max-time=1s", "sleep", "600"], "ends by itself"), (["true"], "could not be recorded"),
    (["--max-memory=1K", "true"], "larger --max-memory"), (shell("kill -9 $$"), "signal 9")])
def test_programs_that_cannot_be_tuned(arguments, cause):
    assert cause in gcwhy("tune", *arguments, status=1).stderr


def test_wrong_usage():
    assert "needs a program" in refusal("tune", status=2)
    assert "not found" in refusal("tune", "no-such-program")
