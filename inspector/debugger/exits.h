/* The instructions by which a compiled function can be left, other than by an exception. */
#pragma once

#include "core_reader/target/target.h"

struct way_out {
    address at;
    bool is_return; /* else a jump, which may be a tail call */
};

/* Of struct way_out. Empty if they cannot all be found, or if the first instruction is one. */
GArray *exits_find(struct target *target, address function);
