"""A process's command follows the title that it sets while it is recorded."""

from contextlib import suppress
from sqlite3 import OperationalError

from support.gcwhy import DATABASE, column, gcwhy, under_record, under_run
from support.processes import wait_until

SCRIPT = 'GC.start; Probe.ready; $0 = "worker 1"; Probe.ready'
COMMANDS = "SELECT command FROM processes"


def has_title():
    with suppress(OperationalError):  # the database may not be there yet
        return column(COMMANDS) == ["worker 1"]


def test_a_recording_has_the_latest_title_and_append_finds_the_process(debian_ruby):
    with under_record(*debian_ruby.evaluate(SCRIPT, ["--disable-gems"])) as process:
        process.advance()
        wait_until(has_title)
        core = process.core()
        process.finish()
    gcwhy("export", core, "--append", "-o", DATABASE)
    assert column(COMMANDS) == ["worker 1"]


def test_a_core_has_the_latest_title(debian_ruby):
    with under_run(*debian_ruby.evaluate(SCRIPT, ["--disable-gems"])) as process:
        process.advance()
        gcwhy("export", process.core(), "-o", DATABASE)
    assert column(COMMANDS) == ["worker 1"]
