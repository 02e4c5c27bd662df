/* Reads the program's machine code, for what a stripped file no longer says. */
#pragma once

#include "core_reader/target/target.h"
#include "core_reader/x86.h"

struct instruction {
    address end;
    address target; /* of a call, a jump or an operand relative to rip; else 0 */
    int opcode;
    uint8_t bytes[X86_MAX_SIZE]; /* padded with zeros */
};

/* Of a direct jump, short or long, with or without a condition; else 0. */
address instruction_jump_target(const struct instruction *instruction);
bool instruction_is_indirect_jump(const struct instruction *instruction);

/* Of struct instruction: up to the end of the range, or the first that cannot be decoded. */
GArray *instructions_in(struct target *target, struct range code);

/* Empty if there is no such function. */
GArray *instructions_of(struct target *target, const char *function);

/* Of struct range: the functions in `code` that call an address, jump to it or refer to it. */
GArray *functions_that_use(struct target *target, struct range code, address used);

/* Where a text starts in a stretch of memory, or 0. */
address text_find(struct target *target, struct range memory, const char *text);
