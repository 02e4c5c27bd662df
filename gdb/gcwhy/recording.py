"""Puts the recorder into the inferior, and keeps its history for after it has ended."""

from __future__ import annotations

import os
from typing import Any

import gdb

from . import inferior, library

# A library handle, or why there is none. Both are by the inferior's number.
_exiting: dict[int, int | str] = {}
_ended: dict[int, int | str] = {}
_exit_breakpoint: ExitBreakpoint | None = None
_is_watching = False


def _store(runs: dict[int, int | str], number: int, run: int | str | None) -> None:
    earlier = runs.pop(number, None)
    if isinstance(earlier, int):
        library.discard(earlier)
    if run is not None:
        runs[number] = run


def _save() -> int | str | None:
    try:
        with library.Call() as call:
            # GDB has stopped no other thread while it asks a breakpoint whether to stop.
            return library.save(call, inferior.describe_process(call, [inferior.current_thread()]))
    except (gdb.error, gdb.GdbError) as error:
        return str(error)


class ExitBreakpoint(gdb.Breakpoint):
    """The last moment at which the program's memory can be read."""

    def __init__(self) -> None:
        super().__init__("_exit", internal=True, qualified=True)

    def stop(self) -> bool:
        _store(_exiting, gdb.selected_inferior().num, _save())
        return False


def _on_new_objfile(event: Any) -> None:
    # Before libc is loaded, GDB would complain that there is no _exit.
    global _exit_breakpoint
    is_libc = os.path.basename(event.new_objfile.filename or "").startswith(("libc.so", "libc-"))
    if is_libc and not (_exit_breakpoint and _exit_breakpoint.is_valid()):
        _exit_breakpoint = ExitBreakpoint()


def _on_exit(event: Any) -> None:
    number = event.inferior.num
    _store(_ended, number, _exiting.pop(number, "gcwhy: the program ended without calling exit, so "
                                        "its history was not saved.\n"
                                        "       Next time, ask when GDB stops at the signal."))


def last_run() -> int | None:
    """The library's handle of what was saved at the selected inferior's last exit."""
    run = _ended.get(gdb.selected_inferior().num)
    if isinstance(run, str):
        raise gdb.GdbError(run)
    return run


def enable() -> None:
    """Takes effect at the next `run`."""
    global _is_watching
    environment = gdb.execute("show environment", to_string=True).splitlines()
    for assignment in library.recorder_assignments(inferior.executable(), environment):
        gdb.execute(f"set environment {assignment}")
    if not _is_watching:
        gdb.events.new_objfile.connect(_on_new_objfile)
        gdb.events.exited.connect(_on_exit)
        _is_watching = True
