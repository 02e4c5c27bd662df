"""Describes what GDB is debugging, in the library's terms."""

from __future__ import annotations

import re
from ctypes import memmove, pointer

import gdb

from .library import REGISTERS, Call, Debugger, Mapping, Reader, Session, Thread, encode

WORD_MASK = 2**64 - 1
REMOTE_PREFIX = "target:"

# Start, end, size, offset, permissions (since GDB 12) and path.
MAPPING = re.compile(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+|0)(?: +[-rwxps]{4}(?!\S))? *(.*?) *$",
                     re.MULTILINE)


def _loaded_file(kind: str) -> str | None:
    listing = gdb.execute("info target", to_string=True)
    pattern = rf"^Local {kind} file:\s*`(?:{REMOTE_PREFIX})?(.*)',\s+file type"
    match = re.search(pattern, listing, re.MULTILINE)
    return match[1] if match else None


def executable() -> str | None:
    return _loaded_file("exec")


def _sysroot() -> str | None:
    root = str(gdb.parameter("sysroot") or "")
    return None if root in ("", "/") or root.startswith(REMOTE_PREFIX) else root


def has_process() -> bool:
    return bool(gdb.selected_inferior().pid) and not _loaded_file("core dump")


def _mappings() -> list[Mapping]:
    listing = gdb.execute("info proc mappings", to_string=True)
    return [Mapping(int(start, 16), int(end, 16), int(offset, 16), encode(path or None))
            for start, end, offset, path in MAPPING.findall(listing)]


def current_thread() -> Thread:
    frame = gdb.newest_frame()
    pid, kernel_id, _ = gdb.selected_thread().ptid
    thread = Thread(kernel_id or pid)
    for index, name in enumerate(REGISTERS):
        thread.registers[index] = int(frame.read_register(name)) & WORD_MASK
    return thread


def _all_threads() -> list[Thread]:
    threads = sorted(gdb.selected_inferior().threads(), key=lambda thread: int(thread.num))
    if any(thread.is_running() for thread in threads):
        raise gdb.GdbError("gcwhy: the program is running.\n"
                           "       Stop all its threads with `interrupt -a`.")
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


def _read(address: int, buffer: int, size: int) -> bool:
    try:
        memmove(buffer, bytes(gdb.selected_inferior().read_memory(address, size)), size)
    except gdb.error:
        return False
    return True


def describe_process(call: Call, threads: list[Thread]) -> Session:
    architecture = gdb.selected_inferior().architecture().name()
    if architecture != "i386:x86-64":
        raise gdb.GdbError(f"gcwhy: the program is for {architecture}, and not for x86-64.")
    mappings = _mappings()
    debugger = Debugger(gdb.selected_inferior().pid, encode(executable()),
                        (Mapping * len(mappings))(*mappings), len(mappings),
                        (Thread * len(threads))(*threads), len(threads),
                        Reader(call.guard(_read)))
    return Session(inferior=pointer(debugger), sysroot=encode(_sysroot()))


def describe(call: Call) -> Session:
    """The stopped process or the core. With neither, the session has no source."""
    if has_process():
        return describe_process(call, _all_threads())
    return Session(core_path=encode(_loaded_file("core dump")), executable=encode(executable()),
                   sysroot=encode(_sysroot()))
