"""Under resource limits and seccomp the program is unharmed, and what is not recorded is said."""

import re
import resource
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, ROOT, gcwhy, refusal, report, scalar, under_record
from support.processes import Process, facts_in, run, wait_until
from support.services import recording

pytestmark = pytest.mark.unsanitized
MIB = 1 << 20


def documented_calls():
    page = (ROOT / "docs" / "limits.md").read_text()
    return set(re.search(r"### System calls\n.*?```text\n(.*?)```", page, re.S)[1].split())


def test_a_filter_that_allows_the_advised_calls_does_not_kill(debian_libgc):
    def filtered(calls):
        allowed = ",".join(f"SYS_{name}" for name in sorted(calls))
        return Process(debian_libgc.program("filtered.c", flags=[f"-DALLOWED={allowed}"]))

    with filtered(documented_calls()) as process:
        advice = " ".join(refusal("record", "-p", process.pid).split())
    advised = set(re.search(r"--force .* calls: (.*?)\.", advice)[1].split(", "))
    assert advised == documented_calls()
    with filtered(advised) as process, recording(process.pid, "--force", "--heap") as recorder:
        assert process.finish() == 0
        recorder.wait()
    assert scalar("SELECT count(*) FROM processes") == 2


def test_the_documented_calls_are_all_that_a_trace_shows(tool, debian_service):
    def traced(*launcher):
        run(*launcher, tool("strace"), "-f", "-qq", "-o", "trace", *debian_service.command("sleep"),
            input="f\n")
        return set(re.findall(r"^\d+ +(\w+)\(", Path("trace").read_text(), re.M))

    added = traced(GCWHY, "record", "--") - traced()
    assert "memfd_create" in added and added <= documented_calls()


@pytest.mark.parametrize("restriction, reason", [
    ("no files", "file size"), ("one descriptor", "files open"), ("no descriptor", "files open"),
    ("no memory", "limit on memory"), ("no network", "network namespace")])
def test_a_child_that_cannot_be_recorded_is_reported_now_and_later(debian_libgc, restriction,
                                                                   reason):
    program = debian_libgc.program("limited_child.c")
    if run(program, restriction, status=None).returncode:
        pytest.skip("this user may not make a network namespace")
    said = " ".join(gcwhy("record", "--", program, restriction).stderr.split())
    assert re.search(f"a process was not recorded: [^.]*{reason}", said)
    [warning] = report("sites", DATABASE, status=3)["warnings"]
    assert reason in warning


def test_a_child_that_calls_chroot_has_its_frames_named(debian_libgc):
    program = debian_libgc.program("limited_child.c")
    if run(program, "chroot", status=None).returncode:
        pytest.skip("this user may not call chroot")
    assert "changed" not in gcwhy("record", "--", program, "chroot").stderr
    child = scalar("SELECT max(id) FROM processes")
    assert scalar("SELECT sum(collections) FROM gc_sites WHERE process_id = ?"
                  " AND function IN ('collect', 'main')", child) == 20
    assert report("sites", DATABASE)["warnings"] == []


def test_a_smaller_ring_fits_a_limit_on_file_size(debian_libgc):
    result = gcwhy("record", "--", debian_libgc.program("limited_child.c"), "small files")
    assert scalar("SELECT count(*) FROM collections") == facts_in(result.stdout)["total"]["gc_no"]


def test_each_process_that_is_not_recorded_is_counted(debian_libgc):
    command = f"{debian_libgc.program('limited_child.c')} 'no descriptor';" * 3
    assert "3 processes were not recorded" in gcwhy("record", "--", "sh", "-c", command).stderr


def test_the_only_program_gives_its_own_reason(debian_libgc):
    command = f"ulimit -f 1; exec {debian_libgc.program('limited_child.c')} 'no files'"
    said = gcwhy("record", "--", "sh", "-c", command).stderr
    assert "ulimit -f" in said and "no supported runtime" not in said


@pytest.mark.parametrize("option", ["-v", "-d"])
@pytest.mark.parametrize("limit", [64 * MIB, 1024 * MIB])
def test_the_recorder_takes_little_of_a_limit_on_memory(debian_libgc, option, limit):
    program = debian_libgc.program("fills_memory.c")
    command = ["sh", "-c", f"ulimit {option} {limit // 1024}; exec {program}"]
    bare = facts_in(run(*command).stdout)["total"]
    recorded = facts_in(gcwhy("record", "--", *command).stdout)["total"]
    ring, library = limit / 128, 0.75 * MIB  # as docs/support.md promises
    assert bare["bytes"] - recorded["bytes"] < ring + library
    assert scalar("SELECT count(*) FROM collections") == recorded["gc_no"]


def test_attaching_near_a_limit_on_memory_needs_force(c_service):
    with Process(*c_service.command("sleep")) as process:
        size = int(Path(f"/proc/{process.pid}/statm").read_text().split()[0]) * 4096
        resource.prlimit(process.pid, resource.RLIMIT_AS, (size + 32 * MIB,) * 2)
        assert "limit on memory" in refusal("record", "-p", process.pid)
        gcwhy("record", "-p", process.pid, "--force", "--duration", "1ms")
        grown = int(Path(f"/proc/{process.pid}/statm").read_text().split()[0]) * 4096
    assert grown - size < 2 * MIB


def test_a_snapshot_that_does_not_fit_is_remembered(debian_ruby):
    run("prlimit", f"--as={600 * MIB}", GCWHY, "record", "--heap", debian_ruby.executable, "-e", "")
    assert "ulimit -v" in refusal("top", DATABASE)
    assert report("sites", DATABASE)["sites"]


def test_the_next_recording_removes_the_notes_of_a_killed_one(c_service):
    with under_record(*c_service.command("sleep")) as process:
        environment = Path(f"/proc/{process.pid}/environ").read_text()
        notes = Path("/dev/shm", re.search("GCWHY_SOCKET=([^\0]*)", environment)[1])
        gcwhy("record", "-o", "other.db", "true")
        assert notes.is_dir()
    wait_until(lambda: gcwhy("record", "-o", "other.db", "true") and not notes.exists())
