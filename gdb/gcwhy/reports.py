"""Makes each of gcwhy's report commands available in GDB as gc-NAME."""

from __future__ import annotations

import re
from typing import Iterable

import gdb

from . import functions, gc_record, library, runs
from .command import Command


class ReportCommand(Command):
    def __init__(self, report: str) -> None:
        self.__doc__ = library.help_text(report)
        self._report = report
        super().__init__(f"gc-{report}", gdb.COMMAND_DATA)

    def run(self, arguments: str) -> None:
        session = runs.whole_session()
        if not session.inferior and not session.core_path:
            session.saved = gc_record.last_run()
        session.width = (gdb.parameter("width") or 1) - 1  # GDB breaks a line that is full
        try:
            library.run(self._report, arguments, session)
        except KeyboardInterrupt:
            runs.forget_stop()  # the interrupt made reads fail, so the cache is wrong
            raise

    def expects(self, previous: str, typed: str) -> int | Iterable[str]:
        usage = self.__doc__ or ""
        option = re.search(rf"^ +(?:-\w, )?{re.escape(previous)}(?:, \S+)? ([A-Z]+) +(.*)$", usage,
                           re.MULTILINE) if previous.startswith("-") else None
        kind = option[1] if option else "ADDRESS" if "ADDRESS" in usage.split("\n")[2] else "FILE"
        if option and kind in ("KEY", "NAME"):
            choices = re.search(r"(\w+, )*\w+ or \w+", re.sub(r" \(.*?\)", "", option[2]))
            return re.split(", | or ", choices[0]) if choices else []
        if kind == "FUNCTION":
            return functions.complete(typed)
        return int({"ADDRESS": gdb.COMPLETE_EXPRESSION, "FILE": gdb.COMPLETE_FILENAME,
                    "DIR": gdb.COMPLETE_FILENAME}.get(kind, gdb.COMPLETE_NONE))


def register() -> None:
    for name in library.command_names():
        ReportCommand(name)
