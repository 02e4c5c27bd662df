"""The gc-record command. It preloads the recorder library, or else records through breakpoints."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import gdb

from . import breakpoints, functions, inferior, library, runs, runtime, settings
from .command import Command, Parser
from .errors import FAILURES, stopping_on_error

NOT_SAVED = ("gcwhy: the program ended without calling exit, so its history was not saved.\n"
             "       Next time, run the report while GDB is stopped at the signal.")
BY_BREAKPOINTS = ("Collections are recorded through breakpoints, since the recorder is not in this "
                  "process. That is slower, and marks the times as disturbed.\n")
NO_RUNTIME = ("gcwhy: warning: the program's files show no runtime. That is fine for a wrapper. A "
              "stripped, static libgc is found only at a stop after it has started.\n")

_is_enabled = False
_preloads = False
_entry_breakpoint: EntryBreakpoint | None = None
_exit_breakpoint: ExitBreakpoint | None = None
_saved: int | str | None = None  # a library handle, or why there is none
_saved_run: runs.Run | None = None


def _save(run: runs.Run, session: library.Session) -> None:
    global _saved, _saved_run
    if isinstance(_saved, int):
        library.discard(_saved)
    _saved, _saved_run = None, run
    try:
        _saved = library.save(session)
    except FAILURES as error:
        _saved = str(error)


class ExitBreakpoint(breakpoints.Breakpoint):
    """Saves the history at _exit, the last moment at which the program's memory can be read."""

    def find(self) -> int | None:
        return functions.address("_exit")

    @stopping_on_error
    def stop(self) -> bool:
        with suppress(*FAILURES):
            if self.is_real_hit():
                _save(runs.current(), runs.thread_session())
        return False


def _on_end(run: runs.Run) -> None:
    if run is not _saved_run and run.cache.get("method") == "breakpoints":
        _save(run, library.Session(inferior_run=run.handle))


def last_run() -> int | None:
    """The library's handle of what was saved when the selected inferior last ended."""
    run = runs.latest()
    if not run or not run.cache.get("method"):
        return None
    if run is not _saved_run or isinstance(_saved, str):
        raise gdb.GdbError(_saved if run is _saved_run else NOT_SAVED)
    return _saved


def _begin() -> None:
    """Starts to record the process. Fails if its runtime is not loaded yet."""
    global _exit_breakpoint
    run = runs.current()
    if run.cache.get("method"):
        return
    facts = runtime.prepare()
    if not facts["has_recorder"]:
        runtime.check_watchpoints(facts)
        library.request("record", runs.thread_session())
        gdb.write(BY_BREAKPOINTS)
    run.cache["method"] = "recorder" if facts["has_recorder"] else "breakpoints"
    _exit_breakpoint = _exit_breakpoint or ExitBreakpoint(internal=True)


def _awaits_recorder() -> bool:
    return (_preloads and not inferior.is_remote() and not gdb.selected_inferior().was_attached
            and not runs.current().cache.get("has_started"))


def _try_to_begin(_: object = None) -> None:
    try:
        if (not inferior.has_process() or runs.current().cache.get("method")
                or _awaits_recorder() or not runtime.prepare()["is_live"]):
            return
    except FAILURES:
        return  # no runtime yet
    try:
        _begin()
    except FAILURES as error:
        if runs.current().cache.get("last_error") != str(error):
            gdb.write(f"{error}\n       Collections are not being recorded.\n", gdb.STDERR)
        runs.current().cache["last_error"] = str(error)


class EntryBreakpoint(breakpoints.Breakpoint):
    """Breaks at the entry point, where libraries are loaded and a preloaded recorder runs."""

    @stopping_on_error
    def stop(self) -> bool:
        runs.current().cache["has_started"] = True
        _try_to_begin()
        return False


def _watch_entry() -> None:
    global _entry_breakpoint
    if not (_entry_breakpoint and _entry_breakpoint.is_valid()) and inferior.executable():
        _entry_breakpoint = EntryBreakpoint(internal=True)


def _on_new_objfile(_: Any) -> None:
    with suppress(*FAILURES):
        _watch_entry()
    run = runs.latest()
    if run and not run.has_ended and run.cache.get("has_started"):
        _try_to_begin()  # its runtime may come from dlopen


def _on_stop(_: Any) -> None:
    with suppress(*FAILURES):
        if inferior.has_process() and gdb.selected_inferior().was_attached:
            runs.current().cache["has_started"] = True
    _try_to_begin()


def is_preloading() -> bool:
    return _preloads


def preload() -> str | None:
    """Preloads the recorder into the next run. Returns None, or the reason why it cannot."""
    global _preloads
    if not settings.preload.value:
        return "`set gcwhy preload` is off."
    if inferior.is_remote():
        return "the program runs behind gdbserver."
    environment = gdb.execute("show environment", to_string=True).splitlines()
    try:
        assignments = library.recorder_assignments(inferior.executable(), environment)
    except gdb.GdbError as error:
        return str(error).splitlines()[0].removeprefix("gcwhy: ")
    for assignment in assignments:
        gdb.execute(f"set environment {assignment}")
    _preloads = True
    return None


def _enable() -> None:
    global _is_enabled
    if not _is_enabled:
        gdb.events.new_objfile.connect(_on_new_objfile)
        gdb.events.stop.connect(_on_stop)
    _is_enabled = True
    _watch_entry()


def _record_process() -> None:
    run = runs.current()
    if _awaits_recorder() and not runtime.prepare()["has_recorder"] and _is_enabled:
        gdb.write("Collections will be recorded once the program has started.\n")
        return
    run.cache["has_started"] = True
    had_begun = bool(run.cache.get("method"))
    if not runtime.prepare()["is_live"]:
        gdb.write("Collections will be recorded through breakpoints once the runtime is loaded, "
                  "with times that are marked as disturbed.\n")
        return
    _begin()
    if had_begun or run.cache["method"] == "recorder":
        gdb.write("Collections are being recorded already.\n")


class RecordCommand(Command):
    """Record the program's collections.

Usage: gc-record

gc-sites, gc-pauses and gc-log then work at any stop, and after the program has exited.
Before `run`, it adds gcwhy's recorder to LD_PRELOAD in the program's environment. A program
that is running already, static or behind gdbserver is recorded through breakpoints instead.
That gives the same events, but is slower and disturbs the times.

Example: gc-record"""

    def run(self, arguments: str) -> None:
        Parser(self.name).parse_line(arguments)
        if inferior.has_process():
            _record_process()
            _enable()
            preload()
            return
        _enable()
        reason = preload()
        try:
            runtime.prepare()
        except gdb.GdbError:
            if inferior.executable():
                gdb.write(NO_RUNTIME, gdb.STDERR)
        gdb.write("Collections will be recorded from the next `run`"
                  + (f", through breakpoints and with disturbed times: {reason}\n" if reason
                     else ".\n"))


def register() -> None:
    RecordCommand("gc-record", gdb.COMMAND_RUNNING)
    runs.end_listeners.append(_on_end)
