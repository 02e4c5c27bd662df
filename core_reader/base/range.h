/* Addresses in the inspected program, and ranges of addresses. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* An address in the inspected program, never a pointer into gcwhy's own memory. */
typedef uint64_t address;

struct range {
    address start, end;
};

static inline bool range_holds(struct range range, address at)
{
    return at >= range.start && at < range.end;
}

/* Empty, with start == end, if the two do not overlap. */
static inline struct range range_overlap(struct range a, struct range b)
{
    address start = MAX(a.start, b.start);
    return (struct range){start, MAX(start, MIN(a.end, b.end))};
}

/* Sorting and binary search, for arrays of structs that begin with non-overlapping ranges. */
void range_sort(GArray *array);
void *range_find(const GArray *array, address at);

/* These are for arrays of plain ranges. Appending extends the last range if the two touch. */
void range_append(GArray *ranges, struct range range);
uint64_t range_total(const GArray *ranges);

/* The index of the first range that ends after an address, or the array's length. */
size_t range_first_after(const GArray *ranges, address at);
