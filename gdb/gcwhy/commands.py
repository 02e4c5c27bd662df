"""The gc- commands: the library's reports, and gc-record."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

import gdb

from . import inferior, library, recording


@contextmanager
def _errors_without_traceback() -> Iterator[None]:
    try:
        yield
    except (gdb.error, UnicodeError) as error:
        raise gdb.GdbError(f"gcwhy: {error}") from None


class ReportCommand(gdb.Command):
    def __init__(self, name: str) -> None:
        self.__doc__ = library.help_text(name)
        self._name = name
        super().__init__(f"gc-{name}", gdb.COMMAND_DATA, gdb.COMPLETE_FILENAME)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        self.dont_repeat()
        with _errors_without_traceback(), library.Call() as call:
            session = inferior.describe(call)
            if not session.inferior and not session.core_path:
                session.saved = recording.last_run()
            library.run(call, self._name, arguments, session)


class RecordCommand(gdb.Command):
    """Record the program's collections, from the next `run` on.

Usage: gc-record

gc-sites, gc-pauses and gc-log then work at any stop, and after the program has exited.
It adds gcwhy's recorder to LD_PRELOAD in the program's environment."""

    def __init__(self) -> None:
        super().__init__("gc-record", gdb.COMMAND_RUNNING, gdb.COMPLETE_NONE)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        self.dont_repeat()
        if arguments:
            raise gdb.GdbError("gcwhy: gc-record takes no arguments.")
        with _errors_without_traceback():
            recording.enable()
            if inferior.has_process():
                gdb.write("The program is already running: recording takes effect at the next "
                          "`run`.\n")
            else:
                gdb.write("Collections will be recorded from the next `run`.\n")


def register() -> None:
    for name in library.command_names():
        ReportCommand(name)
    RecordCommand()
