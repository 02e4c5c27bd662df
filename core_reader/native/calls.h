/* Finds out from machine code which function a call leads to. After a tail call, that function is
 * no longer on the stack. */
#pragma once

#include "core_reader/target/target.h"

struct callee {
    const char *symbol; /* NULL when unknown */
    address site;       /* the address just after the call or jump */
};

struct callee callee_before(struct target *target, address return_address);

/* Returns an array of struct callee: the tail calls in the function that callee_before finds. */
GArray *callees_by_jump(struct target *target, address return_address);
