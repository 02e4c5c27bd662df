"""gc-break.

The choice of collections is a function in the breakpoint's condition. Python's own way to filter
hits would forbid a condition of the user's, and would use up an ignore count.
"""

from __future__ import annotations

import re
from argparse import Namespace
from contextlib import suppress
from typing import Any, Iterable

import gdb

from . import functions, inferior, library, places, runs, runtime
from .command import Command, Parser
from .errors import FAILURES, stopping_on_error

KINDS = {"minor": 1, "major": 2, "compaction": 4}
CAUSES = ["allocation", "explicit", "external", "array", "cycle", "domain", "mutation", "startup",
          "stress", "other"]


def _find_start(kinds: int) -> Any:
    """Its place, and a function before whose call that may not be known."""
    memory = runs.current().memory
    if not memory.get(("start", kinds), {}).get("place"):
        memory["start", kinds] = library.ask("start", runs.thread_session(), kinds=kinds)
    return memory["start", kinds]


class SignOfLife(places.Breakpoint):
    """Waits until a watchpoint's place is there."""

    def __init__(self, watchpoint: CollectionBreakpoint) -> None:
        self._watchpoint = watchpoint
        super().__init__(internal=True)

    def find(self) -> int | None:
        kinds = self._watchpoint.kinds
        return int(_find_start(kinds)["sign_of_life"]) if inferior.has_process() else None

    @stopping_on_error
    def stop(self) -> bool:
        self._watchpoint.aim()
        self.enabled = not self._watchpoint.place()
        return False


class CollectionBreakpoint(places.Breakpoint):
    def __init__(self, options: Namespace, watched_size: int) -> None:
        self.kinds = KINDS.get(options.kind, KINDS["minor"] | KINDS["major"])
        self._options = options
        words = (options.kind, options.cause, options.under and f"under {options.under}")
        self._label = re.sub(r"[^\w .:#*-]", "?", " ".join(filter(None, words)), flags=re.ASCII)
        self.description = ""
        super().__init__(watched_size)
        self.sign_of_life = SignOfLife(self) if watched_size else None

    def find(self) -> int | None:
        return int(_find_start(self.kinds)["place"]) if inferior.has_process() else None

    def keep_filter(self) -> None:
        """Puts it back in front of what `condition` has set."""
        test, condition = f'$_gc_starts({self.key}, "{self._label}")', self.condition
        if not condition:
            self.condition = test
        elif not condition.startswith(test):
            self.condition = f"{test} && ({condition})"

    @stopping_on_error
    def is_wanted(self) -> bool:
        pieces: list[str] = []
        self.description = ""
        with suppress(*FAILURES):
            self.find()
        memory = runs.current().memory
        if ("start", self.kinds) not in memory or not self.is_in_place():
            return False
        memory[self] = library.ask("test_start", runs.thread_session(), pieces.append,
                                   kinds=self.kinds, cause=self._options.cause,
                                   under=self._options.under, number=memory.get(self, 0))["number"]
        self.description = "".join(pieces)
        return bool(pieces)


class StartsFunction(gdb.Function):
    """Whether a collection is starting that a gc-break asks for. For gcwhy's own use."""

    def invoke(self, key: Any, label_for_the_user: Any) -> int:
        return int(places.with_key(key).is_wanted())


class BreakCommand(Command):
    """Stop as a collection starts.

Usage: gc-break [minor|major|compaction] [--cause CAUSE] [--under FUNCTION] [if CONDITION]

It prints the collection's cause and the program's stack. It is an ordinary breakpoint to
`condition`, `ignore`, `commands` and `delete`; in Ruby, a hardware watchpoint.

  --cause CAUSE       only those with this cause, such as allocation, explicit or external
  --under FUNCTION    only if the stack holds this function or glob

Example: gc-break major --under 'Report.*'"""

    def run(self, arguments: str) -> None:
        parser = Parser(self.name)
        parser.add_argument("kind", nargs="?", choices=KINDS)
        parser.add_argument("--cause", choices=CAUSES)
        parser.add_argument("--under")
        choice, *condition = re.split(r"(?:^|\s)if\b", arguments, maxsplit=1)
        options = parser.parse_line(choice)
        facts = runtime.prepare()
        if facts["runtime"] == "boehm" and options.kind == "compaction":
            raise gdb.GdbError("gcwhy: libgc never compacts.\n       Use `gc-break major`.")
        runtime.check_watchpoints(facts)
        breakpoint = CollectionBreakpoint(options, facts["watched_size"])
        try:
            breakpoint.condition = "".join(condition).strip() or None
            breakpoint.keep_filter()
        except gdb.error:
            breakpoint.delete()
            raise

    def expects(self, previous: str, typed: str) -> int | Iterable[str]:
        if previous == "--under":
            return functions.complete(typed)
        return CAUSES if previous == "--cause" else KINDS


def _on_modified(breakpoint: Any) -> None:
    if isinstance(breakpoint, CollectionBreakpoint):
        with suppress(gdb.error):
            breakpoint.keep_filter()


def _on_deleted(breakpoint: Any) -> None:
    if isinstance(breakpoint, CollectionBreakpoint) and breakpoint.sign_of_life:
        breakpoint.sign_of_life.enabled = False


def _watchpoints() -> list[Any]:
    return [each for each in gdb.breakpoints()
            if isinstance(each, CollectionBreakpoint) and each.sign_of_life]


def _is_silent(breakpoint: Any) -> bool:
    return bool(breakpoint.is_valid()
                and (breakpoint.silent or (breakpoint.commands or "").startswith("silent\n")))


def _on_stop(event: Any) -> None:
    for watchpoint in _watchpoints():
        watchpoint.aim()  # as after `attach`
    descriptions = {each.description for each in getattr(event, "breakpoints", [])
                    if isinstance(each, CollectionBreakpoint) and not _is_silent(each)}
    gdb.write("".join(descriptions))


def _on_new_inferior(event: Any) -> None:
    for watchpoint in _watchpoints():
        gdb.write(f"gcwhy: warning: watchpoint {watchpoint.number} does not apply to inferior "
                  f"{event.inferior.num}. Use gc-break again there.\n", gdb.STDERR)


def _on_end(_: runs.Run) -> None:
    for watchpoint in _watchpoints():
        watchpoint.aim(is_there=False)
        with suppress(gdb.error):  # GDB tries to insert it in the process that has ended
            watchpoint.sign_of_life.enabled = True


def register() -> None:
    BreakCommand("gc-break", gdb.COMMAND_BREAKPOINTS)
    StartsFunction("_gc_starts")
    gdb.events.breakpoint_modified.connect(_on_modified)
    gdb.events.breakpoint_deleted.connect(_on_deleted)
    gdb.events.new_inferior.connect(_on_new_inferior)
    gdb.events.stop.connect(_on_stop)
    runs.end_listeners.append(_on_end)
