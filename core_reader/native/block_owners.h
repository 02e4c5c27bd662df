/* Gives each of malloc's blocks one owner: an object, a static variable, or something else that
 * leads to it. All owners spread along the pointers at once, and better grades of pointer go first.
 * A stale pointer therefore gets only what no likelier pointer reaches. */
#pragma once

#include "core_reader/model/heap.h"
#include "core_reader/native/block_graph.h"

enum owner_kind {
    OWNER_NONE,    /* nothing leads to the block */
    OWNER_KNOWN,   /* the runtime counts the block already, in its heap or as an object's buffer */
    OWNER_THREAD,  /* a thread's stack, registers or thread-local variables */
    OWNER_MAPPING, /* other anonymous memory */
    OWNER_RUNTIME, /* the heap's runtime_state */
    OWNER_STATIC,
    OWNER_OBJECT,
};

struct block_owner {
    uint64_t kind : 8;
    uint64_t which : 56; /* the static variable's address, or the object's id */
};

/* Makes *owners a scratch array with an element for each block. `other_memory` (of struct range)
 * is anonymous memory of unknown use, which may hold blocks too. */
struct error *block_owners_find(struct block_graph *graph, const struct heap *heap,
                                const GArray *other_memory, struct block_owner **owners);

/* Less memory than this gets no row of its own, so it is not worth searching for its owner. */
enum { LEAST_C_HOLDER_SIZE = 1 << 20 };
