/* Stretches of a target's memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* An address in the target, never a pointer of ours. */
typedef uint64_t address;

struct range {
    address start, end;
};

static inline bool range_holds(struct range range, address at)
{
    return at >= range.start && at < range.end;
}

/* These take arrays whose elements begin with a range, and do not overlap. */
void range_sort(GArray *array);
void *range_find(const GArray *array, address at);
