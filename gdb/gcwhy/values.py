"""A pretty printer for OCaml and Ruby values, and the $gc_ convenience functions."""

from __future__ import annotations

from typing import Any

import gdb

from . import inferior, library, runs, settings
from .errors import FAILURES, without_traceback

# An OCaml value's type is found by a search from the globals. A backtrace searches for each value
# in it, so `print` gives up after this many fields, where gc-show goes through the whole heap.
SEARCH_LIMIT = 20_000


def _describe(value: Any, depth: int, limit: int, search_limit: int = 0) -> Any:
    return library.request("value", runs.thread_session(), address=inferior.address_of(value),
                           runtime=inferior.runtime_of(value), depth=depth, limit=limit,
                           search_limit=search_limit)


class Printer:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


def _find_printer(value: Any) -> Printer | None:
    """A value that cannot be read, such as an uninitialized variable, prints as a number."""
    try:
        if not (settings.print_values.value and inferior.runtime_of(value)):
            return None
        if gdb.print_options().get("format") or not gdb.selected_inferior().pid:
            return None
        return Printer(_describe(value, settings.print_depth.value,
                                 settings.print_limit.value or -1, SEARCH_LIMIT)["text"])
    except FAILURES:
        return None


class Function(gdb.Function):
    def __init__(self, name: str, least_arguments: int) -> None:
        self._name, self._least_arguments = name, least_arguments
        super().__init__(name)

    def invoke(self, *arguments: Any) -> int:
        if not self._least_arguments <= len(arguments) <= 1:
            raise gdb.GdbError(f"gcwhy: ${self._name} takes one argument.\n"
                               f"       `help function {self._name}` shows the usage.")
        with without_traceback():
            return self.compute(*arguments)

    def compute(self, value: Any) -> int:
        raise NotImplementedError


class Size(Function):
    """The bytes that an object takes in the collected heap, with its header.

Usage: $gc_size(ADDRESS)

It is 0 for a value that has no object, such as an integer.

Example: break caml_output_value if $gc_size(v) > 4096"""

    def compute(self, value: Any) -> int:
        return int(_describe(value, 1, 1)["size"])


class Retained(Function):
    """The bytes of the collected heap that only this object keeps alive, with its own.

Usage: $gc_retained(ADDRESS)

It is 0 for garbage. The first use at each stop reads the whole heap.

Example: print $gc_retained(cache) / 1024"""

    def compute(self, value: Any) -> int:
        if inferior.runtime_of(value) and not _describe(value, 1, 1)["size"]:
            return 0
        return int(library.request("retained", runs.whole_session(),
                                   address=inferior.address_of(value))["size"])


class Count(Function):
    """The number of collections so far, as the runtime counts them.

Usage: $gc_count(["minor"|"major"|"compaction"])

Without an argument it adds up the minor and the major ones.

Example: condition 1 $gc_count() > 100"""

    def compute(self, value: Any = None) -> int:
        counts = library.request("count", runs.thread_session())
        is_text = value is not None and value.type.code == gdb.TYPE_CODE_ARRAY
        count = counts.get("all" if value is None else is_text and value.string())
        if count is None:
            raise gdb.GdbError('gcwhy: $gc_count takes "minor", "major", "compaction" or nothing.')
        if count < 0:
            raise gdb.GdbError("gcwhy: this program does not show that count.")
        return int(count)


def register() -> None:
    gdb.pretty_printers.append(_find_printer)
    Size("gc_size", 1)
    Retained("gc_retained", 1)
    Count("gc_count", 0)
