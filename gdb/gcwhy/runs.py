"""Keeps the extension's state for each run of an inferior, and for the current stop."""

from __future__ import annotations

import time
from itertools import count
from typing import Any, Callable

import gdb

from . import arch, breakpoints, inferior, library, settings
from .errors import stopping_on_error

_debuggee = library.create_debuggee()
_stops = count(1)
_stop = next(_stops)
_subject: object = None  # the run or core that the debuggee has cached
_thread: object = None  # the thread that was selected when _stop was numbered


class Run:
    """One program in one process. It is kept after it ends, until the inferior's next run."""

    def __init__(self) -> None:
        arch.of_inferior()  # refuses an unsupported processor
        self.pid = gdb.selected_inferior().pid
        self.space = gdb.current_progspace()
        self.executable = inferior.executable()
        self.has_ended = False
        self.user_stopped_ns = 0  # the total time at GDB's prompt
        self.stopped_since: int | None = None
        self.handle = library.create_run(_breakpoint_switch)
        self.breakpoints: dict[int, LibraryBreakpoint] = {}
        self.function_addresses: dict[tuple[str, int], int] = {}  # by name and index
        self.cache: dict[object, Any] = {}  # other modules' data for this run

    def set_enabled(self, address: int, size: int, is_on: bool) -> None:
        """Runs inside a `stop` method, where GDB forbids deleting a breakpoint."""
        if address not in self.breakpoints:
            self.breakpoints[address] = LibraryBreakpoint(self, address, size)
        self.breakpoints[address].enabled = is_on

    def drop_breakpoints(self, only_idle: bool = False) -> None:
        for address, each in list(self.breakpoints.items()):
            if not (only_idle and each.is_valid() and each.enabled):
                self.breakpoints.pop(address).remove()

    def end(self) -> None:
        self.has_ended = True
        self.drop_breakpoints()
        library.end_run(self.handle)


class LibraryBreakpoint(breakpoints.Breakpoint):
    """A breakpoint or watchpoint that the library has asked for."""

    def __init__(self, run: Run, address: int, size: int) -> None:
        self._run, self._address = run, address
        super().__init__(watched_size=size, internal=True)

    def find(self) -> int | None:
        return self._address if gdb.current_progspace() == self._run.space else None

    @stopping_on_error
    def stop(self) -> bool:
        if self.is_real_hit():
            handle_hit(address=self._address)
        return False


_runs: dict[int, Run] = {}  # by the inferior's number
_breakpoint_switch = library.BreakpointSwitch(
    library.guarded(lambda *arguments: current().set_enabled(*arguments)))
end_listeners: list[Callable[[Run], None]] = []


def latest() -> Run | None:
    return _runs.get(gdb.selected_inferior().num)


def current() -> Run:
    """The run of the selected inferior, which must have a process."""
    run = latest()
    if run and not run.has_ended and run.pid == gdb.selected_inferior().pid:
        return run
    if run:
        _end(run)
        library.destroy_run(_runs.pop(gdb.selected_inferior().num).handle)
    run = _runs[gdb.selected_inferior().num] = Run()
    return run


def _end(run: Run | None) -> None:
    forget_stop()
    if run and not run.has_ended:
        run.end()
        for listener in end_listeners:
            listener(run)


def forget_stop(_: object = None) -> None:
    global _stop
    _stop = next(_stops)
    library.clear_debuggee(_debuggee)


def _complete(session: library.Session, subject: object) -> library.Session:
    global _subject
    if subject != _subject:
        forget_stop()
    _subject = subject
    session.debuggee, session.stop = _debuggee, _stop
    return session


def _process_session(threads: list[library.Thread]) -> library.Session:
    run = current()
    session = inferior.describe_process(run.executable, threads)
    session.inferior_run, session.user_stopped_ns = run.handle, run.user_stopped_ns
    # GDB has no event for the stops that only a breakpoint sees.
    return _complete(session, object() if inferior.is_running() else (run, session.sysroot))


def whole_session() -> library.Session:
    """A session for the process with all its threads, or else for the core, if any."""
    if inferior.has_process():
        return _process_session(inferior.all_threads())
    session = inferior.describe_files()
    return _complete(session, (session.core_path, session.executable, session.sysroot))


def thread_session() -> library.Session:
    """Like whole_session, with only the selected thread. This is safe in a `stop` method."""
    global _stop, _thread
    if not inferior.has_process():
        return whole_session()
    if _thread != gdb.selected_thread().ptid:
        _stop, _thread = next(_stops), gdb.selected_thread().ptid
    return _process_session([inferior.current_thread()])


def handle_hit(**which: Any) -> None:
    style = settings.measure_lines.value
    library.request("hit", thread_session(), prints=int(style != "off"), json=int(style == "json"),
                    **which)


def _on_new_objfile(event: Any) -> None:
    """Reloading the executable means an exec. A library may reuse an unloaded one's addresses."""
    forget_stop()
    run = latest()
    if run and event.new_objfile.filename == gdb.current_progspace().filename:
        _end(run)
    elif run:
        run.drop_breakpoints(only_idle=True)
        run.function_addresses.clear()


def _on_stop(_: Any) -> None:
    run = latest()
    if run:
        run.stopped_since = time.monotonic_ns()


def _on_continue(_: Any) -> None:
    run = latest()
    if run and run.stopped_since:
        run.user_stopped_ns += time.monotonic_ns() - run.stopped_since
        run.stopped_since = None


def register() -> None:
    for change in ("cont", "memory_changed", "register_changed", "inferior_call"):
        getattr(gdb.events, change).connect(forget_stop)
    gdb.events.stop.connect(_on_stop)
    gdb.events.cont.connect(_on_continue)
    gdb.events.new_objfile.connect(_on_new_objfile)
    gdb.events.exited.connect(lambda event: _end(_runs.get(event.inferior.num)))
