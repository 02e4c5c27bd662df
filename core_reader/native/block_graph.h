/* The pointers between malloc's blocks. Any word may be a pointer, and many such words are stale:
 * left over in memory that was never initialised. So each pointer is graded by how likely it is to
 * be the one that owns its block. */
#pragma once

#include "core_reader/native/malloc_heap.h"

typedef uint32_t block_id; /* an index of the malloc_heap's blocks */
#define NO_BLOCK UINT32_MAX

enum pointer_grade {
    POINTER_MUTUAL,    /* the block points back, as in a doubly linked list or to a tree's parent */
    POINTER_PREFERRED, /* the likeliest of the pointers to the block's start */
    POINTER_OTHER,     /* another pointer to the start */
    POINTER_INTERIOR,
    POINTER_GRADES,
};

struct pointer {
    block_id to : 30;
    uint32_t grade : 2;
};

struct block_graph {
    struct target *target;
    const struct malloc_heap *malloc;
    const GArray *resident; /* of struct range */

    /* The pointers of block i are those from first_pointer[i] up to first_pointer[i + 1]. */
    uint64_t *first_pointer;
    struct pointer *pointers;
    size_t pointer_count;

    /* Private. */
    GArray *areas; /* of struct indexed_area */
    struct range bounds;
    const struct indexed_area *last_area;
    block_id *buckets;
    struct referrer *referrers; /* the preferred one of each block */
};

/* Indexes the blocks by address. */
struct error *block_graph_init(struct block_graph *graph, struct target *target,
                               const struct malloc_heap *malloc, const GArray *resident);
void block_graph_clear(struct block_graph *graph);

/* The block that contains an address, or NO_BLOCK. */
block_id block_around(struct block_graph *graph, address at);

/* Calls `visit` for each word of a range that points into a block. The grade is POINTER_OTHER or
 * POINTER_INTERIOR. Pages that are not resident or not readable are skipped. */
typedef struct error *block_visitor(void *context, address at, struct pointer pointer);
struct error *block_graph_scan(struct block_graph *graph, struct range words, block_visitor *visit,
                               void *context);

/* Call this before block_graph_link, for each pointer from a static variable. */
void block_graph_note_static(struct block_graph *graph, struct pointer pointer);

/* Finds and grades the pointers of all blocks but those for which `is_opaque` is true. */
struct error *block_graph_link(struct block_graph *graph, bool (*is_opaque)(void *, block_id),
                               void *context);

/* The final grade of a pointer from a static variable. */
struct pointer block_graph_grade_static(const struct block_graph *graph, struct pointer pointer);
