/* Register numbers, opcodes and the decoder of x86-64, for this folder and the recorder's. */
#pragma once

#include "core_reader/arch/arch.h"

/* The DWARF numbers of the System V ABI. */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

/* The opcodes of a call and a jump with a 32-bit displacement, and their size. */
enum { X86_CALL = 0xe8, X86_JUMP = 0xe9, X86_BRANCH_SIZE = 5 };

/* Decodes the instructions that compilers emit for plain C and for OCaml. */
bool x86_decode(const uint8_t *code, size_t size, uint64_t at, struct instruction *instruction);

bool x86_find_caller(const struct memory_reader *memory, uint64_t function,
                     struct registers *registers);
