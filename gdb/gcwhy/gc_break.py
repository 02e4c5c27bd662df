"""The gc-break command, which stops the program when a collection starts.

The filter is a convenience function in the breakpoint's condition. A `stop` method would forbid
the user's own condition, and the hits that it rejects would use up an ignore count.
"""

from __future__ import annotations

import re
from argparse import Namespace
from contextlib import suppress
from typing import Any, Iterable

import gdb

from . import breakpoints, functions, inferior, library, runs, runtime
from .command import Command, Parser
from .errors import FAILURES, stopping_on_error

KINDS = {"minor": 1, "major": 2, "compaction": 4}
CAUSES = ["allocation", "explicit", "external", "array", "cycle", "domain", "mutation", "startup",
          "stress", "other"]


def _find_start(kinds: int) -> Any:
    """The address to break at or watch, and a function to wait for if that is not known yet."""
    cache = runs.current().cache
    if not cache.get(("start", kinds), {}).get("address"):
        cache["start", kinds] = library.request("start", runs.thread_session(), kinds=kinds)
    return cache["start", kinds]


class ReadyBreakpoint(breakpoints.Breakpoint):
    """Waits until the runtime has created the variable that a watchpoint needs."""

    def __init__(self, watchpoint: CollectionBreakpoint) -> None:
        self._watchpoint = watchpoint
        super().__init__(internal=True)

    def find(self) -> int | None:
        kinds = self._watchpoint.kinds
        return int(_find_start(kinds)["ready_function"]) if inferior.has_process() else None

    @stopping_on_error
    def stop(self) -> bool:
        self._watchpoint.update_address()
        self.enabled = not self._watchpoint.address()
        return False


class CollectionBreakpoint(breakpoints.Breakpoint):
    def __init__(self, options: Namespace, watched_size: int) -> None:
        self.kinds = KINDS.get(options.kind, KINDS["minor"] | KINDS["major"])
        self._options = options
        words = (options.kind, options.cause, options.under and f"under {options.under}")
        self._label = re.sub(r"[^\w .:#*-]", "?", " ".join(filter(None, words)), flags=re.ASCII)
        self.description = ""
        super().__init__(watched_size)
        self.ready_breakpoint = ReadyBreakpoint(self) if watched_size else None

    def find(self) -> int | None:
        return int(_find_start(self.kinds)["address"]) if inferior.has_process() else None

    def restore_filter(self) -> None:
        """Puts the filter back in front of a condition that the user has set."""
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
        cache = runs.current().cache
        if ("start", self.kinds) not in cache or not self.is_real_hit():
            return False
        reply = library.request("test_start", runs.thread_session(), pieces.append,
                                kinds=self.kinds, cause=self._options.cause,
                                under=self._options.under, number=cache.get(self, 0))
        cache[self] = reply["number"]
        self.description = "".join(pieces)
        return bool(pieces)


class StartsFunction(gdb.Function):
    """Whether the collection that starts passes a gc-break's filter. For gcwhy's own use."""

    def invoke(self, key: Any, label_for_the_user: Any) -> int:
        return int(breakpoints.with_key(key).is_wanted())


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
            breakpoint.restore_filter()
        except gdb.error:
            breakpoint.delete()
            raise
        if not inferior.has_process() and not facts["watched_size"]:
            gdb.write(f"Breakpoint {breakpoint.number} moves into the collector when the program "
                      "runs. Until then, GDB lists it at the entry point.\n")

    def expects(self, previous: str, typed: str) -> int | Iterable[str]:
        if previous == "--under":
            return functions.complete(typed)
        return CAUSES if previous == "--cause" else KINDS


def _on_modified(breakpoint: Any) -> None:
    if isinstance(breakpoint, CollectionBreakpoint):
        with suppress(gdb.error):
            breakpoint.restore_filter()


def _on_deleted(breakpoint: Any) -> None:
    if isinstance(breakpoint, CollectionBreakpoint) and breakpoint.ready_breakpoint:
        breakpoint.ready_breakpoint.enabled = False


def _watchpoints() -> list[Any]:
    return [each for each in gdb.breakpoints()
            if isinstance(each, CollectionBreakpoint) and each.ready_breakpoint]


def _is_silent(breakpoint: Any) -> bool:
    return bool(breakpoint.is_valid()
                and (breakpoint.silent or (breakpoint.commands or "").startswith("silent\n")))


def _on_stop(event: Any) -> None:
    for watchpoint in _watchpoints():
        watchpoint.update_address()  # the address may be known now, such as after `attach`
    descriptions = {each.description for each in getattr(event, "breakpoints", [])
                    if isinstance(each, CollectionBreakpoint) and not _is_silent(each)}
    gdb.write("".join(descriptions))


def _on_new_inferior(event: Any) -> None:
    for watchpoint in _watchpoints():
        gdb.write(f"gcwhy: warning: watchpoint {watchpoint.number} does not apply to inferior "
                  f"{event.inferior.num}. Use gc-break again there.\n", gdb.STDERR)


def _on_end(_: runs.Run) -> None:
    for watchpoint in _watchpoints():
        watchpoint.update_address(is_there=False)
        with suppress(gdb.error):  # GDB tries to insert it in the process that has ended
            watchpoint.ready_breakpoint.enabled = True


def register() -> None:
    BreakCommand("gc-break", gdb.COMMAND_BREAKPOINTS)
    StartsFunction("_gc_starts")
    gdb.events.breakpoint_modified.connect(_on_modified)
    gdb.events.breakpoint_deleted.connect(_on_deleted)
    gdb.events.new_inferior.connect(_on_new_inferior)
    gdb.events.stop.connect(_on_stop)
    runs.end_listeners.append(_on_end)
