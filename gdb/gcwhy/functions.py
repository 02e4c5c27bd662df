"""Compiled functions, by the names that the reports give them."""

from __future__ import annotations

from typing import Any

import gdb

from . import inferior, library, runs
from .errors import FAILURES


def named(name: str) -> Any:
    """Each has a name, a symbol, and an address that is 0 until it is loaded."""
    return library.ask("functions", runs.thread_session(), name=name)["functions"]


def address(name: str, index: int = 0) -> int | None:
    """Of one of them, once it is loaded."""
    if not inferior.has_process():
        return None
    memory = runs.current().memory
    if not memory.get(("function", name, index)):
        found = named(name)
        memory["function", name, index] = found[index]["address"] if index < len(found) else 0
    return int(memory["function", name, index])


def complete(typed: str) -> int | list[str]:
    """GDB knows the native ones."""
    try:
        found = library.ask("functions", runs.thread_session(), prefix=typed)["functions"]
    except FAILURES:
        found = []
    return [function["name"] for function in found] or int(gdb.COMPLETE_SYMBOL)
