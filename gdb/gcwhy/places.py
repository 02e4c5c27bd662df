"""Breakpoints at places that only the library can find, and only once the program is loaded.

GDB evaluates a breakpoint's address anew at each run and for each library, so that is a call of
$_gc_place. A watchpoint's is a variable, since a call would keep it out of the hardware. GDB reads
that each time that it resumes.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import count
from typing import Any

import gdb

from . import inferior
from .errors import FAILURES, without_traceback

_keys = count(1)
_breakpoints: dict[int, Breakpoint] = {}


class Breakpoint(gdb.Breakpoint):
    def __init__(self, watched_size: int = 0, internal: bool = False) -> None:
        self.key = next(_keys)
        self._is_watch = watched_size > 0
        _breakpoints[self.key] = self
        if watched_size:
            self.aim()
            kind = f"unsigned long(*)[{watched_size // 8}]" if watched_size > 8 else "unsigned*"
            super().__init__(f"*({kind})$_gc_watch{self.key}", gdb.BP_WATCHPOINT, internal=internal)
        else:
            super().__init__(f"*$_gc_place({self.key})", internal=internal)
        if internal:
            self.silent = True

    def find(self) -> int | None:
        """The address in the selected inferior. Until there is one, it waits at the entry point."""
        return None

    def place(self) -> int:
        try:
            address = self.find()
        except FAILURES:
            address = None
        return address or (0 if self._is_watch else inferior.entry_point())

    def aim(self, is_there: bool = True) -> None:
        """Gives a watchpoint its place."""
        gdb.set_convenience_variable(f"_gc_watch{self.key}", self.place() if is_there else 0)

    def is_in_place(self) -> bool:
        """Whether a hit is a real one."""
        address = self.find()
        return bool(address) and (self._is_watch or address == gdb.newest_frame().pc())

    def remove(self) -> None:
        del _breakpoints[self.key]
        with suppress(RuntimeError):  # GDB has deleted it, or tries to insert others in the dead
            self.delete()


def with_key(key: Any) -> Any:
    if int(key) not in _breakpoints:
        raise gdb.GdbError("gcwhy: that breakpoint is of another session. Set it again.")
    return _breakpoints[int(key)]


class PlaceFunction(gdb.Function):
    """Where a breakpoint of gcwhy's belongs. For its own use."""

    def invoke(self, key: Any) -> int:
        with without_traceback():
            return int(with_key(key).place())


def register() -> None:
    PlaceFunction("_gc_place")
