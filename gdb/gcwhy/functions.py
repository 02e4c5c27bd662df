"""Looks up the program's compiled functions by the names that gcwhy's reports use."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import gdb

from . import inferior, library, runs
from .errors import FAILURES


def named(name: str) -> Any:
    """The functions of this name. Each has a name, a symbol, and an address (0 until loaded)."""
    return library.request("functions", runs.thread_session(), name=name)["functions"]


def address(name: str, index: int = 0) -> int | None:
    """The address of the index-th function of this name, once it is loaded."""
    if not inferior.has_process():
        return None
    known = runs.current().function_addresses
    if not known.get((name, index)):
        found = named(name)
        known[name, index] = found[index]["address"] if index < len(found) else 0
    return known[name, index]


def address_before_run(name: str, index: int) -> int | None:
    """Where GDB has that function in the executable, while there is no process."""
    if inferior.has_process():
        return None
    with suppress(IndexError, *FAILURES):
        found = int(gdb.parse_and_eval(f"&'{named(name)[index]['symbol']}'"))
        return None if gdb.solib_name(found) else found
    return None


def starting(prefix: str) -> list[str]:
    """The names with this prefix, of the functions in the runtime's language."""
    try:
        found = library.request("functions", runs.thread_session(), prefix=prefix)["functions"]
    except FAILURES:
        found = []
    return [function["name"] for function in found]


def complete(typed: str) -> int | list[str]:
    """Completes a function's name. Falls back on GDB's completion of native symbols."""
    return starting(typed) or int(gdb.COMPLETE_SYMBOL)
