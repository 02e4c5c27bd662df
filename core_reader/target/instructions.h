/* Decodes the program's machine code, to find functions and variables that have no symbols. */
#pragma once

#include "core_reader/target/target.h"

bool instruction_at(struct target *target, address at, struct instruction *instruction);

/* Decodes the call before a return address, if it is direct or through the GOT. */
bool call_before(struct target *target, address return_address, struct instruction *call);

/* Of struct instruction. Stops early at an instruction that cannot be decoded. */
GArray *instructions_in(struct target *target, struct range code);

/* The instructions of the function with this name; empty if there is none. */
GArray *instructions_of(struct target *target, const char *function);

/* Of struct range: the functions in `code` that call an address, jump to it or refer to it. */
GArray *functions_that_use(struct target *target, struct range code, address used);

/* The address of the first occurrence of a text in a range of memory, or 0. */
address text_find(struct target *target, struct range memory, const char *text);

/* Whether one of the instructions names an address. Frees the array. */
bool code_uses(GArray *code, address used);
