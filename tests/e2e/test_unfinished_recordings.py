"""A recording that broke off says so in every report, wherever its files are taken."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, gcwhy, gdb, refusal, report, scalar, total
from support.processes import Process, prctl, wait_until
from support.services import recording

WARNING = "did not finish"
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def serve_and_await_write(process):
    process.advance()
    expected = process.facts["serve"]["collections"]
    wait_until(lambda: scalar("SELECT sum(collections) FROM gc_sites") == expected)
    return expected


def assert_unfinished(database, collections, **options):
    answer = report("sites", database, status=3, **options)
    assert total(answer["sites"], "collections") == collections
    assert WARNING in answer["warnings"][0]


@pytest.fixture
def killed(c_service):
    """Leaves DATABASE as a killed gcwhy does, and gives the collections that it has."""
    with Process(*c_service.command("sleep")) as process:
        with recording(process.pid, "--heap-at", "1K", status=-signal.SIGKILL) as recorder:
            wait_until(lambda: scalar("SELECT count(*) FROM snapshots"))
            expected = serve_and_await_write(process)
            recorder.kill()
    return expected


def test_every_report_and_export_warns(killed):
    for command in "stats", "sites", "pauses", "log", "stack", "heap", "top", "verify":
        assert WARNING in gcwhy(command, DATABASE, status=3).stderr, command
    assert WARNING in gcwhy("sql", DATABASE, "SELECT 1", status=3).stderr
    for name in "page.html", "trace.json":
        gcwhy("export", DATABASE, "-o", name, status=3)
        assert WARNING in Path(name).read_text()


def test_a_copy_stays_unfinished_when_it_is_appended_to(killed, debian):
    gcwhy("export", DATABASE, "-o", "copy.db", status=3)
    assert_unfinished("copy.db", killed)
    with Process(debian.program("doomed")) as process:
        result = gcwhy("export", "-p", process.pid, "-o", "copy.db", "--append", status=3)
    assert WARNING in result.stderr
    assert_unfinished("copy.db", killed)


@pytest.mark.unsanitized
def test_gdb_warns(killed, c_service):
    with Process(*c_service.command("sleep")) as process:
        [answer] = gdb([f"gc-diff {DATABASE} --json"], "-p", process.pid)
    assert WARNING in answer


def test_a_copy_without_its_journal_is_not_taken_for_whole(killed):
    shutil.copy(DATABASE, "copy.db")
    result = gcwhy("sites", "copy.db", status=None)
    assert result.returncode in (1, 3) and WARNING in result.stderr and "-wal" in result.stderr


@pytest.mark.parametrize("suffixes", [["", "-wal"], ["", "-wal", "-shm"]], ids=["wal", "shm"])
def test_it_opens_in_a_read_only_directory(killed, suffixes):
    def obey_modes_even_as_root():
        prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)

    os.mkdir("media")
    for suffix in suffixes:
        os.chmod(shutil.copy(DATABASE + suffix, "media"), 0o444)
    os.chmod("media", 0o555)
    before = {path: path.read_bytes() for path in Path("media").iterdir()}
    options = {"preexec_fn": obey_modes_even_as_root}
    assert "Permission" in refusal("export", DATABASE, "-o", "media/new.db", **options)
    assert_unfinished(f"media/{DATABASE}", killed, **options)
    gcwhy("export", f"media/{DATABASE}", "-o", "copy.db", status=3, **options)
    assert_unfinished("copy.db", killed)
    assert {path: path.read_bytes() for path in Path("media").iterdir()} == before


def test_a_recording_that_could_not_write_is_unfinished(c_service):
    with Process(*c_service.command("sleep")) as process:
        with recording(process.pid, status=3) as recorder:
            expected = serve_and_await_write(process)
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (1, 1))
            process.advance()
    assert "stopped early" in recorder.said
    assert_unfinished(DATABASE, expected)


def test_a_recording_in_progress_and_its_export_are_not_called_unfinished(c_service):
    with Process(*c_service.command("sleep")) as process:
        with recording(process.pid, "--heap-every", "1ms"):
            expected = serve_and_await_write(process)
            for _ in range(5):  # some of them while a snapshot is being written
                assert report("sites", DATABASE)["warnings"] == []
            gcwhy("export", DATABASE, "-o", "copy.db")
    for database in DATABASE, "copy.db":
        assert total(report("sites", database)["sites"], "collections") == expected
