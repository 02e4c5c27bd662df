"""The base class of the gc- commands, with argument parsing and completion."""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentParser, Namespace
from typing import Any, Iterable, NoReturn

import gdb

from .errors import without_traceback


def completions(candidates: Iterable[str], text: str, word: str | None) -> list[str]:
    """Completes the last argument in `text`. GDB replaces only the part after any punctuation."""
    typed = text.rpartition(" ")[2]
    kept = len(typed) - len(word or "")
    return sorted({candidate[kept:] for candidate in candidates if candidate.startswith(typed)})


class Parser(ArgumentParser):
    def __init__(self, command: str) -> None:
        super().__init__(command, add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise gdb.GdbError(f"gcwhy: {message}.\n       `help {self.prog}` shows the usage.")

    def parse_line(self, line: str) -> Namespace:
        try:
            return self.parse_args(shlex.split(line))
        except ValueError:
            self.error("the arguments end inside quotes or after a backslash")


class Command(gdb.Command):
    """A subclass's docstring is its help text, and supplies the options for completion."""

    def __init__(self, name: str, command_class: int) -> None:
        self.name = name
        super().__init__(name, command_class)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        self.dont_repeat()
        if arguments.strip() in ("-h", "--help"):
            gdb.execute(f"help {self.name}")
            return
        with without_traceback():
            self.run(arguments)

    def run(self, arguments: str) -> None:
        raise NotImplementedError

    def complete(self, text: str, word: str | None) -> Any:
        *earlier, typed = text.split(" ")
        if typed.startswith("-"):
            return completions(re.findall(r"(?<![\w-])--[a-z-]+", self.__doc__ or ""), text, word)
        wanted = self.expects(earlier[-1] if earlier else "", typed)
        return wanted if isinstance(wanted, int) else completions(wanted, text, word)

    def expects(self, previous: str, typed: str) -> int | Iterable[str]:
        """The words that may follow `previous`, or a gdb.COMPLETE_ constant."""
        return []
