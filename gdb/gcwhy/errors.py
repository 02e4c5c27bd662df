"""Keeps Python's tracebacks from the user."""

from __future__ import annotations

from contextlib import contextmanager
from functools import wraps
from typing import Any, Callable, Iterator

import gdb

FAILURES = (gdb.error, gdb.GdbError)


@contextmanager
def without_traceback() -> Iterator[None]:
    try:
        yield
    except (gdb.error, UnicodeError) as error:
        raise gdb.GdbError(f"gcwhy: {error}") from None


def stopping_on_error(decide: Callable[..., bool]) -> Callable[..., bool]:
    """For what tells GDB whether to stop, where an exception would be printed as Python's."""
    @wraps(decide)
    def decide_or_stop(*arguments: Any) -> bool:
        try:
            with without_traceback():
                return decide(*arguments)
        except gdb.GdbError as error:
            gdb.write(f"{error}\n", gdb.STDERR)
        except KeyboardInterrupt:
            pass
        return True
    return decide_or_stop
