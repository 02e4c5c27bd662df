/* The lengths and targets of x86-64 instructions, as compilers emit them for plain C.
 * It needs no library, since the recorder uses it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    X86_STORE = 0x89,
    X86_LOAD = 0x8b,
    X86_LEA = 0x8d,
    X86_RETURN = 0xc3,
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_INDIRECT = 0xff,
};

enum { X86_BRANCH_SIZE = 5, X86_MAX_SIZE = 15 };

struct x86_instruction {
    size_t length;
    int opcode;           /* the byte after the prefixes */
    bool is_relative;     /* a 32-bit call or jump, or an operand relative to rip */
    int32_t displacement; /* from the end of the instruction */
};

enum x86_variable {
    X86_FIRST_VARIABLE,  /* that it loads */
    X86_LOWEST_VARIABLE, /* the start of a struct that it copies */
};
enum { X86_OPENING_SIZE = 96 };

/* The address of a variable that a function uses before its first call or return; or 0. */
uint64_t x86_find_variable(const uint8_t opening[X86_OPENING_SIZE], uint64_t function,
                           enum x86_variable which);

/* Fails on an instruction that it does not know, or that does not fit in `size` bytes. */
bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction);
