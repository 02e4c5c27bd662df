"""Breakpoints whose addresses the library finds, once the program is loaded.

A breakpoint's location is a call of $_gc_place, which GDB evaluates again at each run and library
load. A watchpoint's address is a convenience variable, since a call would force a software
watchpoint. GDB reads that variable each time it resumes the program.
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
            self.update_address()
            kind = f"unsigned long(*)[{watched_size // 8}]" if watched_size > 8 else "unsigned*"
            super().__init__(f"*({kind})$_gc_watch{self.key}", gdb.BP_WATCHPOINT, internal=internal)
        else:
            super().__init__(f"*$_gc_place({self.key})", internal=internal)
        if internal:
            self.silent = True

    def find(self) -> int | None:
        """The address in the selected inferior. None parks the breakpoint."""
        return None

    def parking_address(self) -> int:
        """Where the breakpoint waits, and GDB lists it, until its address is known."""
        return inferior.entry_point()

    def address(self) -> int:
        try:
            address = self.find()
        except FAILURES:
            address = None
        return address or (0 if self._is_watch else self.parking_address())

    def update_address(self, is_there: bool = True) -> None:
        """Sets a watchpoint's convenience variable."""
        gdb.set_convenience_variable(f"_gc_watch{self.key}", self.address() if is_there else 0)

    def is_real_hit(self) -> bool:
        """Whether a hit is at the wanted address, and not at the parking address."""
        address = self.find()
        return bool(address) and (self._is_watch or address == gdb.newest_frame().pc())

    def remove(self) -> None:
        del _breakpoints[self.key]
        with suppress(RuntimeError):  # already deleted, or the process has ended
            self.delete()


def with_key(key: Any) -> Any:
    if int(key) not in _breakpoints:
        raise gdb.GdbError("gcwhy: that breakpoint is from another GDB session. Set it again.")
    return _breakpoints[int(key)]


class PlaceFunction(gdb.Function):
    """The address of one of gcwhy's breakpoints. For gcwhy's own use."""

    def invoke(self, key: Any) -> int:
        with without_traceback():
            return int(with_key(key).address())


def register() -> None:
    PlaceFunction("_gc_place")
