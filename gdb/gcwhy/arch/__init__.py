"""What the extension must know about each processor. It matches core_reader/arch/."""

from dataclasses import dataclass

import gdb


@dataclass(frozen=True)
class Arch:
    elf_machine: int
    registers: list[str]  # in the kernel's order


ARCHITECTURES = {
    "i386:x86-64": Arch(
        elf_machine=62,
        registers=("r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs "
                   "eflags rsp ss fs_base gs_base ds es fs gs").split()),
}


def return_address() -> int:
    """The selected thread's return address, at a function's first instruction."""
    top = int(gdb.newest_frame().read_register("rsp"))
    return int.from_bytes(bytes(gdb.selected_inferior().read_memory(top, 8)), "little")


def of_inferior() -> Arch:
    name = gdb.selected_inferior().architecture().name()
    if name not in ARCHITECTURES:
        raise gdb.GdbError(f"gcwhy: the program is for {name}, and not for x86-64.")
    return ARCHITECTURES[name]
