"""What the extension must know about each processor. It matches core_reader/arch/."""

from __future__ import annotations

from dataclasses import dataclass

import gdb


@dataclass(frozen=True)
class Arch:
    elf_machine: int
    registers: list[str]  # in the kernel's order
    link_register: str | None = None  # has the return address, which is otherwise on the stack


ARCHITECTURES = {
    "i386:x86-64": Arch(
        elf_machine=62,
        registers=("r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs "
                   "eflags rsp ss fs_base gs_base ds es fs gs").split()),
    "aarch64": Arch(
        elf_machine=183,
        registers=[*(f"x{number}" for number in range(31)), "sp", "pc", "cpsr", "tpidr"],
        link_register="x30"),
}


def return_address() -> int:
    """The selected thread's return address, at a function's first instruction."""
    link_register = of_inferior().link_register
    if link_register:
        return int(gdb.newest_frame().read_register(link_register))
    top = int(gdb.newest_frame().read_register("sp"))
    return int.from_bytes(bytes(gdb.selected_inferior().read_memory(top, 8)), "little")


def of_inferior() -> Arch:
    name = gdb.selected_inferior().architecture().name()
    if name not in ARCHITECTURES:
        raise gdb.GdbError(f"gcwhy: the program is for {name}, and not for x86-64 or arm64.")
    return ARCHITECTURES[name]
