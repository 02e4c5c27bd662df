/* Reads the program's machine code, for what a stripped file no longer says. */
#pragma once

#include "core_reader/target/target.h"

bool instruction_at(struct target *target, address at, struct instruction *instruction);

/* The call that returns to an address, if it names its callee or that callee's entry in the global
 * offset table. */
bool call_before(struct target *target, address return_address, struct instruction *call);

/* Of struct instruction: up to the end of the range, or the first that cannot be decoded. */
GArray *instructions_in(struct target *target, struct range code);

/* Empty if there is no such function. */
GArray *instructions_of(struct target *target, const char *function);

/* Of struct range: the functions in `code` that call an address, jump to it or refer to it. */
GArray *functions_that_use(struct target *target, struct range code, address used);

/* Where a text starts in a stretch of memory, or 0. */
address text_find(struct target *target, struct range memory, const char *text);
