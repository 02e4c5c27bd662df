/* Accounts for the memory outside a collected heap: who owns malloc's blocks, and what the rest of
 * the resident memory is. */
#pragma once

#include "core_reader/model/snapshot.h"
#include "core_reader/native/block_owners.h"

/* Call this once the heap has its regions, wrappers, buffers and externals. It adds the blocks that
 * objects own to their external sizes, adds holders for other blocks, and fills snapshot->memory.
 */
struct error *c_memory_add(struct target *target, struct heap *heap, struct snapshot *snapshot);

/* ---- The steps of c_memory_add ---- */

struct c_memory {
    struct target *target;
    struct heap *heap;
    const struct residence *residence; /* NULL under a debugger */
    GArray *resident; /* of struct range: its used pages, or else all that may be */
    struct malloc_heap *malloc;
    struct block_graph graph;
    struct block_owner *owners;
};

/* A block with its header. */
static inline struct range c_memory_block(const struct c_memory *memory, size_t block)
{
    const struct range *blocks = memory->malloc->blocks;
    return (struct range){blocks[block].start - memory->malloc->header_size, blocks[block].end};
}

/* c_charges.c: adds each block to the external size of its object, or to a holder. Gives the sum
 * that went to objects. */
struct error *c_memory_charge(struct c_memory *memory, int64_t *of_objects);

/* resident_parts.c: call this before c_memory_charge. Sets the resident sizes of the parts. */
struct error *c_memory_split(struct c_memory *memory, struct memory_parts *parts);

/* resident_parts.c: of struct range, the addresses that have no known use. */
GArray *c_memory_unknown_ranges(const struct c_memory *memory);
