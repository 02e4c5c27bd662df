"""Calls libgcwhy.so through ctypes. The declarations mirror inspector/debugger/gdb_api.h."""

from __future__ import annotations

import json
import os
import sys
from ctypes import (CDLL, CFUNCTYPE, POINTER, Structure, byref, c_bool, c_char_p, c_int, c_int64,
                    c_size_t, c_uint16, c_uint64, c_void_p)
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Callable

import gdb

PREFIX = Path(__file__).resolve().parents[3]
STREAM_REPORT, STREAM_WARNING, STREAM_ERROR = range(3)
MAX_KERNEL_REGISTERS = 40


class Mapping(Structure):
    _fields_ = [("start", c_uint64), ("end", c_uint64), ("file_offset", c_uint64),
                ("path", c_char_p), ("is_private_data", c_bool), ("is_guard", c_bool),
                ("is_code", c_bool)]


class Thread(Structure):
    _fields_ = [("id", c_int), ("registers", c_uint64 * MAX_KERNEL_REGISTERS)]


Reader = CFUNCTYPE(c_bool, c_uint64, c_void_p, c_size_t)
MappingLister = CFUNCTYPE(c_bool, POINTER(POINTER(Mapping)), POINTER(c_size_t))
Evaluator = CFUNCTYPE(c_bool, c_char_p, POINTER(c_uint64), POINTER(c_bool), POINTER(c_bool))
BreakpointSwitch = CFUNCTYPE(None, c_uint64, c_size_t, c_bool)
Sink = CFUNCTYPE(c_bool, c_int, c_char_p)
Receiver = CFUNCTYPE(None, c_char_p)


class Debugger(Structure):
    _fields_ = [("pid", c_int), ("executable", c_char_p),
                ("threads", POINTER(Thread)), ("thread_count", c_size_t),
                ("read", Reader), ("list_mappings", MappingLister), ("elf_machine", c_uint16)]


class Session(Structure):
    _fields_ = [("core_path", c_char_p), ("inferior", POINTER(Debugger)), ("saved", c_void_p),
                ("executable", c_char_p), ("sysroot", c_char_p), ("debuggee", c_void_p),
                ("inferior_run", c_void_p), ("stop", c_uint64), ("user_stopped_ns", c_int64),
                ("width", c_size_t), ("evaluate", Evaluator)]


_library = CDLL(str(PREFIX / "lib/gcwhy/libgcwhy.so"))


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    function = getattr(_library, f"gcwhy_{name}")
    function.restype, function.argtypes = result, parameters
    return function


_command = _declare("debugger_command", c_char_p, c_size_t)
_run = _declare("debugger_run", c_int, c_char_p, c_char_p, POINTER(Session), Sink)
_request = _declare("debugger_request", None, c_char_p, POINTER(Session), Sink, Receiver)
_save = _declare("debugger_save", c_int, POINTER(Session), Sink, POINTER(c_void_p))
_add_recorder = _declare("debugger_add_recorder", c_int, c_char_p, POINTER(c_char_p), Receiver,
                         Sink)
discard = _declare("debugger_discard", None, c_void_p)
create_debuggee = _declare("debuggee_create", c_void_p)
clear_debuggee = _declare("debuggee_clear", None, c_void_p)
create_run = _declare("run_create", c_void_p, BreakpointSwitch)
end_run = _declare("run_end", None, c_void_p)
destroy_run = _declare("run_destroy", None, c_void_p)


def encode(text: str | None) -> bytes | None:
    return None if text is None else os.fsencode(text)


class Call:
    """One call into the library, as a context manager that raises any error from the call.

    An exception cannot pass through C. If a callback raises, as for Ctrl-C or quitting the pager,
    all further callbacks fail, and the exception is raised again when the library returns.
    """

    open_calls: list[Call] = []

    def __init__(self, write: Callable[[str], object] | None = None) -> None:
        self.write = write or gdb.write
        self.error = ""
        self.exception: BaseException | None = None
        self.reply = b""

    def _keep_exception(self, unraisable: Any) -> None:
        self.exception = unraisable.exc_value

    def __enter__(self) -> Call:
        # Python delivers a pending Ctrl-C on entering a callback, before any `try` in it.
        self._outer_hook = sys.unraisablehook
        sys.unraisablehook = self._keep_exception
        self.open_calls.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.open_calls.pop()
        sys.unraisablehook = self._outer_hook
        if self.exception:
            raise self.exception
        if self.error:
            raise gdb.GdbError(self.error.rstrip())


def guarded(callback: Callable[..., Any]) -> Callable[..., bool]:
    """Wraps a callback for the library, so that its exception is kept in the innermost Call."""
    def call_guarded(*arguments: Any) -> bool:
        call = Call.open_calls[-1]
        try:
            return call.exception is None and bool(callback(*arguments))
        except BaseException as exception:
            call.exception = exception
            return False
    return call_guarded


def _receive(stream: int, text: bytes) -> bool:
    call = Call.open_calls[-1]
    if stream == STREAM_ERROR:
        call.error += text.decode()
    elif stream == STREAM_WARNING:
        gdb.write(text.decode(), gdb.STDERR)
    elif text:
        call.write(text.decode())
    return True


def _keep_reply(text: bytes) -> None:
    Call.open_calls[-1].reply = text


_sink = Sink(guarded(_receive))
_reply = Receiver(_keep_reply)


def command_names() -> list[str]:
    return [name.decode() for name in takewhile(bool, map(_command, count()))]


def run(name: str, arguments: str, session: Session,
        write: Callable[[str], object] | None = None) -> None:
    with Call(write):
        _run(encode(name), encode(arguments), byref(session), _sink)


def help_text(name: str) -> str:
    pieces: list[str] = []
    run(name, "--help", Session(), pieces.append)
    return "".join(pieces).rstrip()


def request(kind: str, session: Session, write: Callable[[str], object] | None = None,
            **arguments: object) -> Any:
    """Sends a request and returns the reply. See inspector/debugger/gdb_requests.c."""
    with Call(write) as call:
        _request(json.dumps({"request": kind, **arguments}).encode(), byref(session), _sink, _reply)
    return json.loads(call.reply)


def save(session: Session) -> int | None:
    """Returns a handle for Session.saved, to be given to `discard` in the end."""
    saved = c_void_p()
    with Call():
        _save(byref(session), _sink, byref(saved))
    return saved.value


def recorder_assignments(executable: str | None, environment: list[str]) -> list[str]:
    """The NAME=VALUE changes that put the recorder into an environment."""
    entries = (c_char_p * (len(environment) + 1))(*map(encode, environment))
    assignments: list[bytes] = []
    with Call():
        _add_recorder(encode(executable), entries, Receiver(assignments.append), _sink)
    return [os.fsdecode(assignment) for assignment in assignments]
