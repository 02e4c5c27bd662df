"""Identifies the program's runtime, and prepares GDB to run the program."""

from typing import Any

import gdb

from . import library, runs, signals


def prepare() -> Any:
    """Lets the collector's signals through, and returns what the library knows of the runtime."""
    facts = library.request("runtime", runs.thread_session())
    signals.pass_quietly(facts["stop_signals"])
    return facts


def check_watchpoints(facts: Any) -> None:
    if facts["watched_size"] and not gdb.parameter("can-use-hw-watchpoints"):
        raise gdb.GdbError(f"gcwhy: for {facts['runtime']}, this needs a hardware watchpoint.\n"
                           "       Allow them with `set can-use-hw-watchpoints 1`.")
