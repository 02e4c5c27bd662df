"""libgcwhy.so through ctypes. The declarations mirror inspector/commands/debugger.h."""

from __future__ import annotations

import os
import sys
from ctypes import (CDLL, CFUNCTYPE, POINTER, Structure, byref, c_bool, c_char_p, c_int, c_size_t,
                    c_uint64, c_void_p)
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Callable

import gdb

PREFIX = Path(__file__).resolve().parents[3]
STREAM_REPORT, STREAM_WARNING, STREAM_ERROR = range(3)

# In the order of struct user_regs_struct.
REGISTERS = ("r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp "
             "ss fs_base gs_base ds es fs gs").split()

Reader = CFUNCTYPE(c_bool, c_uint64, c_void_p, c_size_t)
Sink = CFUNCTYPE(c_bool, c_int, c_char_p)
Setter = CFUNCTYPE(None, c_char_p)


class Mapping(Structure):
    _fields_ = [("start", c_uint64), ("end", c_uint64), ("file_offset", c_uint64),
                ("path", c_char_p), ("is_private_data", c_bool)]


class Thread(Structure):
    _fields_ = [("id", c_int), ("registers", c_uint64 * len(REGISTERS))]


class Debugger(Structure):
    _fields_ = [("pid", c_int), ("executable", c_char_p),
                ("mappings", POINTER(Mapping)), ("mapping_count", c_size_t),
                ("threads", POINTER(Thread)), ("thread_count", c_size_t),
                ("read", Reader)]


class Session(Structure):
    _fields_ = [("core_path", c_char_p), ("inferior", POINTER(Debugger)), ("saved", c_void_p),
                ("executable", c_char_p), ("sysroot", c_char_p)]


_library = CDLL(str(PREFIX / "lib/gcwhy/libgcwhy.so"))
_library.gcwhy_debugger_command.argtypes = [c_size_t]
_library.gcwhy_debugger_command.restype = c_char_p
_library.gcwhy_debugger_run.argtypes = [c_char_p, c_char_p, POINTER(Session), Sink]
_library.gcwhy_debugger_save.argtypes = [POINTER(Session), Sink, POINTER(c_void_p)]
_library.gcwhy_debugger_discard.argtypes = [c_void_p]
_library.gcwhy_debugger_discard.restype = None
_library.gcwhy_debugger_add_recorder.argtypes = [c_char_p, POINTER(c_char_p), Setter, Sink]


def encode(text: str | None) -> bytes | None:
    return None if text is None else os.fsencode(text)


class Call:
    """One call into the library, as a context manager that raises what went wrong in it.

    An exception cannot pass through C. So a callback's, such as Ctrl-C or quitting the pager,
    makes that and all later callbacks fail, and is raised when the library has returned.
    """

    def __init__(self, write: Callable[[str], object] = gdb.write) -> None:
        self._write = write
        self._error = ""
        self._exception: BaseException | None = None
        self.sink = Sink(self.guard(self._receive))

    def guard(self, callback: Callable[..., bool]) -> Callable[..., bool]:
        def guarded(*arguments: Any) -> bool:
            try:
                return self._exception is None and callback(*arguments)
            except BaseException as exception:
                self._exception = exception
                return False
        return guarded

    def _receive(self, stream: int, text: bytes) -> bool:
        if stream == STREAM_ERROR:
            self._error += text.decode()
        elif stream == STREAM_WARNING:
            gdb.write(text.decode(), gdb.STDERR)
        elif text:
            self._write(text.decode())
        return True

    def _keep_exception(self, unraisable: Any) -> None:
        self._exception = unraisable.exc_value

    def __enter__(self) -> Call:
        # Python delivers a pending Ctrl-C on entering a callback, before any `try` in it.
        self._outer_hook = sys.unraisablehook
        sys.unraisablehook = self._keep_exception
        return self

    def __exit__(self, *_: object) -> None:
        sys.unraisablehook = self._outer_hook
        if self._exception:
            raise self._exception
        if self._error:
            raise gdb.GdbError(self._error.rstrip())


def command_names() -> list[str]:
    names = (_library.gcwhy_debugger_command(index) for index in count())
    return [name.decode() for name in takewhile(bool, names)]


def run(call: Call, name: str, arguments: str, session: Session) -> None:
    _library.gcwhy_debugger_run(encode(name), encode(arguments), byref(session), call.sink)


def help_text(name: str) -> str:
    pieces: list[str] = []
    with Call(pieces.append) as call:
        run(call, name, "--help", Session())
    return "".join(pieces).rstrip()


def save(call: Call, session: Session) -> int | None:
    """Returns a handle for Session.saved, to be given to `discard` in the end."""
    saved = c_void_p()
    _library.gcwhy_debugger_save(byref(session), call.sink, byref(saved))
    return saved.value


def discard(saved: int) -> None:
    _library.gcwhy_debugger_discard(saved)


def recorder_assignments(executable: str | None, environment: list[str]) -> list[str]:
    """The NAME=VALUE changes that put the recorder into an environment."""
    entries = (c_char_p * (len(environment) + 1))(*map(encode, environment))
    assignments: list[bytes] = []
    with Call() as call:
        _library.gcwhy_debugger_add_recorder(encode(executable), entries,
                                             Setter(assignments.append), call.sink)
    return [os.fsdecode(assignment) for assignment in assignments]
