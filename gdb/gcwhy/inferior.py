"""Describes GDB's process or core to libgcwhy.so: its files, threads, mappings and memory."""

from __future__ import annotations

import re
from ctypes import POINTER, c_int64, cast, memmove, pointer
from functools import lru_cache
from typing import Any

import gdb

from . import arch
from .library import (Debugger, Evaluator, Mapping, MappingLister, Reader, Session, Thread, encode,
                      guarded)

WORD_MASK = 2**64 - 1
REMOTE_PREFIX = "target:"
RUNTIME_OF_TYPE = {"value": "ocaml", "VALUE": "ruby"}

# Start, end, size, offset, permissions (since GDB 12) and path.
MAPPING = re.compile(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+|0)(?: +[-rwxps]{4}(?!\S))? *(.*?) *$",
                     re.MULTILINE)


# In GDB 13, a command that fails inside a breakpoint's `stop` method returns to the prompt with the
# program still running. `info target` is used because it cannot fail.
def _describe_files() -> str:
    return gdb.execute("info target", to_string=True)


def _loaded_file(kind: str) -> str | None:
    pattern = rf"^Local {kind} file:\s*`(?:{REMOTE_PREFIX})?(.*)',\s+file type"
    match = re.search(pattern, _describe_files(), re.MULTILINE)
    return match[1] if match else None


def executable() -> str | None:
    return _loaded_file("exec")


def entry_point() -> int:
    match = re.search(r"^\s*Entry point: (0x\w+)", _describe_files(), re.MULTILINE)
    if not match:
        raise gdb.GdbError("gcwhy: there is no program.\n       Name one with `file`.")
    return int(match[1], 16)


def _sysroot() -> str | None:
    root = str(gdb.parameter("sysroot") or "")
    return None if root in ("", "/") or root.startswith(REMOTE_PREFIX) else root


def _connection() -> str | None:
    connection = gdb.selected_inferior().connection
    return str(connection.type) if connection else None


def has_process() -> bool:
    return bool(gdb.selected_inferior().pid) and _connection() != "core"


def is_remote() -> bool:
    return _connection() in ("remote", "extended-remote")


def is_running() -> bool:
    """True also while GDB asks a breakpoint whether to stop."""
    return any(thread.is_running() for thread in gdb.selected_inferior().threads())


def current_thread() -> Thread:
    frame = gdb.newest_frame()
    pid, kernel_id, _ = gdb.selected_thread().ptid
    thread = Thread(kernel_id or pid)
    names = arch.of_inferior().registers
    thread.registers[:len(names)] = [int(frame.read_register(name)) & WORD_MASK for name in names]
    return thread


def all_threads() -> list[Thread]:
    threads = sorted(gdb.selected_inferior().threads(), key=lambda thread: int(thread.num))
    if len(threads) == 1:
        return [current_thread()]
    if is_running():
        raise gdb.GdbError("gcwhy: other threads of the program are running.\n"
                           "       Wait until they stop, or stop them with `interrupt -a`.")
    selected_thread, selected_frame = gdb.selected_thread(), gdb.selected_frame()
    described = []
    try:
        for thread in threads:
            thread.switch()
            described.append(current_thread())
    finally:
        selected_thread.switch()
        selected_frame.select()
    return described


def runtime_of(value: Any) -> str | None:
    """The runtime whose C type for values this gdb.Value has, or None."""
    kind = value.type.unqualified()
    while kind.code == gdb.TYPE_CODE_TYPEDEF and kind.name not in RUNTIME_OF_TYPE:
        kind = kind.target().unqualified()
    is_word = kind.strip_typedefs().code == gdb.TYPE_CODE_INT and kind.sizeof == 8
    return RUNTIME_OF_TYPE.get(kind.name) if is_word else None


def address_of(value: Any) -> int:
    """An integer's or pointer's value, or any other value's address, as a signed number."""
    code = value.type.strip_typedefs().code
    if code == gdb.TYPE_CODE_REF:
        return address_of(value.referenced_value())
    number = value if code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR) else value.address
    if number is None:
        raise gdb.GdbError(f"gcwhy: {value} is not an address.")
    return c_int64(int(number)).value


def _value_unless_holder(text: str) -> gdb.Value | None:
    """None for what can only be a holder's name, such as Shop::CACHE, $audit or a global array."""
    has_heap = gdb.selected_inferior().pid or _loaded_file("core dump")
    if not has_heap or text.startswith(("*", "&")):
        return gdb.parse_and_eval(text)
    try:
        value = gdb.parse_and_eval(text)
    except gdb.MemoryError:
        raise
    except gdb.error:
        return None
    code = value.type.strip_typedefs().code
    if code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_ARRAY) and text.isidentifier():
        return None if gdb.lookup_global_symbol(text) or gdb.lookup_static_symbol(text) else value
    return None if code in (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_ERROR, gdb.TYPE_CODE_FUNC) else value


def _evaluate(expression: bytes, address: Any, is_value: Any, is_name: Any) -> bool:
    value = _value_unless_holder(expression.decode())
    is_name[0] = value is None
    if value is not None:
        address[0], is_value[0] = address_of(value), bool(runtime_of(value))
    return True


def _read(address: int, buffer: int, size: int) -> bool:
    try:
        memmove(buffer, bytes(gdb.selected_inferior().read_memory(address, size)), size)
    except gdb.error:
        return False
    return True


@lru_cache(maxsize=1)  # this also keeps the array alive while the library reads it
def _parse_mappings(listing: str) -> Any:
    mappings = [Mapping(int(start, 16), int(end, 16), int(offset, 16), encode(path or None))
                for start, end, offset, path in MAPPING.findall(listing)]
    return (Mapping * len(mappings))(*mappings)


def _list_mappings(mappings: Any, count: Any) -> bool:
    parsed = _parse_mappings(gdb.execute("info proc mappings", to_string=True))
    mappings[0], count[0] = cast(parsed, POINTER(Mapping)), len(parsed)
    return True


_reader = Reader(guarded(_read))
_mapping_lister = MappingLister(guarded(_list_mappings))
_evaluator = Evaluator(guarded(_evaluate))


def describe_process(path: str | None, threads: list[Thread]) -> Session:
    debugger = Debugger(gdb.selected_inferior().pid, encode(path),
                        (Thread * len(threads))(*threads), len(threads), _reader, _mapping_lister,
                        arch.of_inferior().elf_machine)
    return Session(inferior=pointer(debugger), executable=encode(path), sysroot=encode(_sysroot()),
                   evaluate=_evaluator)


def describe_files() -> Session:
    """A session for the loaded core. If there is no core, the session has no source."""
    return Session(core_path=encode(_loaded_file("core dump")), executable=encode(executable()),
                   sysroot=encode(_sysroot()), evaluate=_evaluator)
