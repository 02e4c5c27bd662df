"""The gc-measure command, which prints what each call of a function costs the collector."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, Iterable

import gdb

from . import breakpoints, functions, gc_record, inferior, library, runs, runtime
from .command import Command
from .errors import FAILURES, stopping_on_error


class FunctionBreakpoint(breakpoints.Breakpoint):
    """Breaks at a function's first instruction, before its prologue has moved the stack."""

    def __init__(self, name: str, index: int, label: str) -> None:
        self.name, self._index, self.label = name, index, label
        self.is_pending = False  # no loaded file has had the function yet
        super().__init__()

    def find(self) -> int | None:
        return functions.address(self.name, self._index)

    def parking_address(self) -> int:
        return functions.address_before_run(self.name, self._index) or super().parking_address()

    @stopping_on_error
    def stop(self) -> bool:
        is_real = False
        with suppress(*FAILURES):
            is_real = self.is_real_hit()
        if is_real:
            runs.handle_hit(function=self.label)
        return False


def _not_found(name: str, facts: Any) -> gdb.GdbError:
    if facts["mode"] == "bytecode":
        return gdb.GdbError(
            f"gcwhy: {name} is not a native function, so GDB cannot set a breakpoint on it.\n"
            f"       Use `gc-record`, and later `gc-sites --under '{name}'`.")
    return gdb.GdbError(
        f"gcwhy: the program has no function {name}.\n"
        "       It may be inlined or stripped. After `gc-record`, "
        f"`gc-sites --under '{name}'` finds inlined calls too.\n"
        "       To wait for a library that is loaded later, use `set breakpoint pending on`.")


def _may_wait(facts: Any) -> bool:
    """Follows `set breakpoint pending`. On auto, it waits in a program that links Dynlink."""
    setting = gdb.parameter("breakpoint pending")
    if facts["mode"] == "bytecode" or setting is False:
        return False
    return bool(setting or functions.starting("Dynlink."))


def _all_breakpoints() -> list[FunctionBreakpoint]:
    return [each for each in gdb.breakpoints() if isinstance(each, FunctionBreakpoint)]


def _labels(found: Any) -> list[str]:
    """Functions that share a name are told apart by their symbols, or else by numbers."""
    names = [function["name"] for function in found]
    return [name if names.count(name) == 1
            else f"{name} [{function['symbol'] if function['symbol'] != name else index + 1}]"
            for index, (name, function) in enumerate(zip(names, found))]


def _add_breakpoints(name: str, labels: list[str], is_pending: bool = False) -> None:
    measured = {each.label for each in _all_breakpoints()}
    for index, label in enumerate(labels):
        if label not in measured:
            FunctionBreakpoint(name, index, label).is_pending = is_pending
        gdb.write(f"Waiting for a plugin that has {label}.\n" if is_pending
                  else f"Measuring {label}.\n")


def _measure(name: str) -> None:
    facts = runtime.prepare()
    found = functions.named(name)
    if not found and not _may_wait(facts):
        raise _not_found(name, facts)
    had_recorder = gc_record.is_preloading()
    if not inferior.has_process() and not gc_record.preload():
        gdb.write("" if had_recorder else "The recorder is added to LD_PRELOAD, to time the GC.\n")
    elif not facts["has_recorder"]:
        runtime.check_watchpoints(facts)
    _add_breakpoints(name, _labels(found) or [name], is_pending=not found)


def _resolve(waiting: FunctionBreakpoint) -> None:
    labels = _labels(functions.named(waiting.name))
    if labels:
        waiting.is_pending, waiting.label = False, labels[0]
        _add_breakpoints(waiting.name, labels)


def _on_new_objfile(event: Any) -> None:
    for each in _all_breakpoints():
        with suppress(*FAILURES):
            if each.is_pending:
                _resolve(each)
            elif each.enabled and gdb.solib_name(each.address()) == event.new_objfile.username:
                # GDB 18 does not insert it again in a library that is reloaded at the same place.
                each.enabled = False
                each.enabled = True


def _on_exit(_: Any) -> None:
    for each in _all_breakpoints():
        if each.is_pending:
            gdb.write(f"gcwhy: warning: the program loaded no function {each.name}, so that was "
                      "not measured.\n", gdb.STDERR)


def _show_totals(as_json: bool) -> None:
    run = runs.latest()
    if not run:
        raise gdb.GdbError("gcwhy: nothing has been measured.\n"
                           "       Use `gc-measure FUNCTION`, and then `run` or `continue`.")
    library.request("totals", library.Session(inferior_run=run.handle), json=int(as_json))


class MeasureCommand(Command):
    """Print what each call of a function allocates, and the collections in it.

Usage: gc-measure FUNCTION
       gc-measure [--totals] [--json]

FUNCTION is an OCaml function by its own name, or a native one. The program does not stop.
Each call that ends prints the bytes allocated, the heap's growth, the minor, major and
compacting collections, and their time; that includes what other threads or fibers did
meanwhile. Without a function it prints the totals since the last `run` or exec.
`delete` or `disable` its breakpoint to end it, and see `set gcwhy measure-lines`.
For a Ruby method or bytecode, use `gc-sites --under FUNCTION`.

Example: gc-measure Report.render"""

    def run(self, arguments: str) -> None:
        # A name may have any character but a leading dash, so argparse cannot be used.
        words = arguments.split()
        if set(words) <= {"--totals", "--json"}:
            _show_totals("--json" in words)
        elif any(word.startswith("--") for word in words):
            raise gdb.GdbError("gcwhy: gc-measure takes a function, or --totals and --json.\n"
                               "       `help gc-measure` shows the usage.")
        else:
            _measure(re.sub(r"""^(['"])(.*)\1$""", r"\2", arguments.strip()))

    def expects(self, previous: str, typed: str) -> int | Iterable[str]:
        return functions.complete(typed)


def register() -> None:
    MeasureCommand("gc-measure", gdb.COMMAND_BREAKPOINTS)
    gdb.events.new_objfile.connect(_on_new_objfile)
    gdb.events.exited.connect(_on_exit)
