/* Sums the known allocations of an analysed heap by stack. Only reachable objects count. */
#pragma once

#include "core_reader/model/heap.h"

struct allocation_sum {
    uint32_t group, type;
    int32_t stack;
    uint64_t samples, bytes;
    double variance; /* of `bytes`; 0 if each sample stands only for its own object */
};

/* Of struct allocation_sum: a sum for each holder (the group), type and stack. */
GArray *allocations_by_holder(const struct heap *heap);

/* Of struct allocation_sum: what each of `objects` (of object_id, all reached) retains. The group
 * is an index of `objects`, and the type is 0. A group may have several sums for one stack. */
struct error *allocations_by_retainer(const struct heap *heap, const GArray *objects,
                                      GArray **sums);
