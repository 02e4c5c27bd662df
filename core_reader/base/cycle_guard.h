/* Detects a cycle while walking a linked list in the inspected program, whose memory may be
 * damaged. Call guard_step with each node's address. Uses Brent's method. */
#pragma once

#include "core_reader/base/error.h"
#include "core_reader/base/range.h"

#include <inttypes.h>

struct cycle_guard {
    address mark;
    uint64_t steps;
};

static inline struct error *guard_step(struct cycle_guard *guard, address at)
{
    if (at == guard->mark)
        return error_new("the runtime's list through %#" PRIx64 " is a cycle.", at);
    guard->steps++;
    if ((guard->steps & (guard->steps - 1)) == 0)
        guard->mark = at;
    return NULL;
}
