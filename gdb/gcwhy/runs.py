"""What is kept of an inferior: for one run of its program, and for one stop."""

from __future__ import annotations

import time
from itertools import count
from typing import Any, Callable

import gdb

from . import arch, inferior, library, places, settings
from .errors import stopping_on_error

_debuggee = library.create_debuggee()
_stops = count(1)
_stop = next(_stops)
_subject: object = None  # what the debuggee was read from
_thread: object = None  # the one that the stop's number stands for


class Run:
    """One program in one process. It is kept after its end, until the inferior's next."""

    def __init__(self) -> None:
        arch.of_inferior()  # refuses one that is not supported
        self.pid = gdb.selected_inferior().pid
        self.space = gdb.current_progspace()
        self.executable = inferior.executable()
        self.has_ended = False
        self.held_ns = 0  # at the prompt
        self.held_since: int | None = None
        self.tracker = library.create_tracker(_trap_switch)
        self.traps: dict[int, Trap] = {}
        self.memory: dict[object, Any] = {}  # what other modules know of it

    def turn(self, address: int, size: int, is_on: bool) -> None:
        """GDB is asking a breakpoint whether to stop, so none may be deleted."""
        if address not in self.traps:
            self.traps[address] = Trap(self, address, size)
        self.traps[address].enabled = is_on

    def drop_traps(self, only_idle: bool = False) -> None:
        for address, trap in list(self.traps.items()):
            if not (only_idle and trap.is_valid() and trap.enabled):
                self.traps.pop(address).remove()

    def end(self) -> None:
        self.has_ended = True
        self.drop_traps()
        library.retire_tracker(self.tracker)


class Trap(places.Breakpoint):
    """One that the library has asked for."""

    def __init__(self, run: Run, address: int, size: int) -> None:
        self._run, self._address = run, address
        super().__init__(watched_size=size, internal=True)

    def find(self) -> int | None:
        return self._address if gdb.current_progspace() == self._run.space else None

    @stopping_on_error
    def stop(self) -> bool:
        if self.is_in_place():
            pass_trap(address=self._address)
        return False


_runs: dict[int, Run] = {}  # by the inferior's number
_trap_switch = library.TrapSwitch(library.guarded(lambda *trap: current().turn(*trap)))
end_listeners: list[Callable[[Run], None]] = []


def latest() -> Run | None:
    return _runs.get(gdb.selected_inferior().num)


def current() -> Run:
    """That of the selected inferior, which must have a process."""
    run = latest()
    if run and not run.has_ended and run.pid == gdb.selected_inferior().pid:
        return run
    if run:
        _end(run)
        library.destroy_tracker(_runs.pop(gdb.selected_inferior().num).tracker)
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
    session.tracker, session.held_ns = run.tracker, run.held_ns
    # GDB has no event for the stops that only a breakpoint sees.
    return _complete(session, object() if inferior.is_running() else (run, session.sysroot))


def whole_session() -> library.Session:
    """The process with all its threads, or the core, or neither."""
    if inferior.has_process():
        return _process_session(inferior.all_threads())
    session = inferior.describe_files()
    return _complete(session, (session.core_path, session.executable, session.sysroot))


def thread_session() -> library.Session:
    """The same with only the selected thread, which is safe wherever GDB calls us."""
    global _stop, _thread
    if not inferior.has_process():
        return whole_session()
    if _thread != gdb.selected_thread().ptid:
        _stop, _thread = next(_stops), gdb.selected_thread().ptid
    return _process_session([inferior.current_thread()])


def pass_trap(**which: Any) -> None:
    style = settings.measure_lines.value
    library.ask("trap", thread_session(), prints=int(style != "off"), json=int(style == "json"),
                **which)


def _on_new_objfile(event: Any) -> None:
    """The executable comes again after an exec. A library may take an unloaded one's place."""
    forget_stop()
    run = latest()
    if run and event.new_objfile.filename == gdb.current_progspace().filename:
        _end(run)
    elif run:
        run.drop_traps(only_idle=True)


def _on_stop(_: Any) -> None:
    run = latest()
    if run:
        run.held_since = time.monotonic_ns()


def _on_continue(_: Any) -> None:
    run = latest()
    if run and run.held_since:
        run.held_ns += time.monotonic_ns() - run.held_since
        run.held_since = None


def register() -> None:
    for change in ("cont", "memory_changed", "register_changed", "inferior_call"):
        getattr(gdb.events, change).connect(forget_stop)
    gdb.events.stop.connect(_on_stop)
    gdb.events.cont.connect(_on_continue)
    gdb.events.new_objfile.connect(_on_new_objfile)
    gdb.events.exited.connect(lambda event: _end(_runs.get(event.inferior.num)))
