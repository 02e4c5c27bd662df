/* What a call in the program's code leads to. The stack cannot tell that after a tail call. */
#pragma once

#include "core_reader/target/target.h"

struct callee {
    const char *symbol; /* NULL when unknown */
    address site;       /* the end of the instruction that calls it */
};

struct callee callee_before(struct target *target, address return_address);

/* Of struct callee: the jumps by which the function that is called there may leave. */
GArray *callees_by_jump(struct target *target, address return_address);
