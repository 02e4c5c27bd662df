"""Keeps the signals that a collector causes on purpose from stopping the program."""

from __future__ import annotations

import signal
from contextlib import suppress

import gdb

from . import arch, breakpoints, functions, runs
from .errors import FAILURES, stopping_on_error

_passed: set[int] = set()
_start_up: StartUp | None = None
_start_up_end: StartUpEnd | None = None


def pass_quietly(stop_signals: list[int]) -> None:
    global _start_up
    numbers = sorted(set(stop_signals) - _passed - {0})
    if not numbers:
        return
    names = [signal.Signals(number).name if number < signal.SIGRTMIN else f"SIG{number}"
             for number in numbers]
    gdb.execute(f"handle {' '.join(names)} nostop noprint pass", to_string=True)
    gdb.write(f"libgc stops threads with {' and '.join(names)}, which GDB now passes on quietly.\n")
    _passed.update(numbers)
    _start_up = _start_up or StartUp(internal=True)


class StartUp(breakpoints.Breakpoint):
    """Lets SIGSEGV pass during GC_init, where some builds probe memory until they fault."""

    def find(self) -> int | None:
        return functions.address("GC_init")

    @stopping_on_error
    def stop(self) -> bool:
        global _start_up_end
        _, stops, _, passes, *_ = gdb.execute("info signals SIGSEGV",
                                              to_string=True).splitlines()[1].split()
        with suppress(*FAILURES):
            if self.is_real_hit() and not _start_up_end and stops == passes == "Yes":
                _start_up_end = StartUpEnd()
        return False


class StartUpEnd(breakpoints.Breakpoint):
    def __init__(self) -> None:
        self._space = gdb.current_progspace()
        self._address = arch.return_address()
        super().__init__(internal=True)
        gdb.execute("handle SIGSEGV nostop noprint", to_string=True)

    def find(self) -> int | None:
        return self._address if gdb.current_progspace() == self._space else None

    def stop(self) -> bool:
        if self.enabled:
            gdb.execute("handle SIGSEGV stop print", to_string=True)
        with suppress(gdb.error):
            self.enabled = False
        return False


def _on_end(_: runs.Run) -> None:
    global _start_up_end
    if _start_up_end:
        _start_up_end.stop()
        _start_up_end.remove()
    _start_up_end = None


def register() -> None:
    runs.end_listeners.append(_on_end)
