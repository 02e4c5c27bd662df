/* Builds the graph of a libgc heap: its objects, their types and references, and the roots. The
 * scan is conservative, like libgc's own: any word that points into an object is a reference. */
#pragma once

#include "core_reader/boehm/blocks.h"
#include "core_reader/model/heap_builder.h"
#include "core_reader/native/types.h"

/* Names of holders, or parts of them, that the advisor recognises. */
#define FINALIZER_CYCLES "cycles of finalizers, which libgc never frees"
#define FIBERS_HOLDER_PREFIX "fibers in "
#define INTEGER_REMARK "an integer"

/* A thread whose stack the collector scans. */
struct mutator {
    const struct thread *thread;
    address gc_thread; /* libgc's struct for the thread; 0 in a build without threads */
    address stack_end; /* 0 for the main thread */
    GArray *stack;     /* of struct native_frame */
};

/* The C type of an object, from the DWARF type of a pointer to it. */
struct object_type {
    struct native_type *type; /* for a pointer to a scalar, an array of that scalar */
    uint32_t name;            /* an index of type_names */
};

struct graph {
    const struct gc *gc;
    struct snapshot *snapshot;
    struct heap *heap;
    struct blocks blocks;
    GArray *mutators;
    bool has_valid_marks;              /* no collection is under way */
    bool has_hidden_roots;             /* the program may have its own roots or mark procedures */
    uint8_t valid_offsets[BLOCK_SIZE]; /* a pointer at such an offset keeps an object alive */
    bool has_interior_pointers;        /* every offset is valid */

    struct type_table *types;
    GHashTable *variable_types; /* a static variable's address to its struct native_type */
    GArray *object_types;
    uint32_t *object_type_of; /* an index of object_types plus one, by object; NULL without DWARF */

    void *classes;        /* the host's, or NULL */
    GArray *fibers;       /* of struct fiber; NULL unless the host has listed them */
    uint64_t *fiber_bits; /* a bit for each object, set for those of the fibers; or NULL */
};

/* Finds the objects and their types. Call graph_clear afterwards, even after an error. */
struct error *graph_open(const struct gc *gc, struct snapshot *snapshot, struct graph *graph);
void graph_clear(struct graph *graph);

object_id object_around(const struct graph *graph, address at, bool is_from_stack);

/* The object that libgc would mark for a word. On a stack, any interior pointer counts. */
static inline object_id object_held_by(const struct graph *graph, uint64_t word, bool is_from_stack)
{
    if (!range_holds(graph->blocks.range, word))
        return NO_OBJECT;
    object_id object = heap_find(graph->heap, word);
    return G_LIKELY(object != NO_OBJECT) ? object : object_around(graph, word, is_from_stack);
}

/* NULL if the block's memory is missing. */
static inline const unaligned_word *words_at(const struct block *block, address at)
{
    return block->words ? block->words + (at - block->start) / WORD : NULL;
}

static inline const struct object_type *object_type_of(const struct graph *graph, object_id object)
{
    uint32_t number = graph->object_type_of ? graph->object_type_of[object] : 0;
    return number ? &g_array_index(graph->object_types, struct object_type, number - 1) : NULL;
}

static inline bool is_uncollectable(const struct graph *graph, const struct block *block)
{
    return block->kind == KIND_UNCOLLECTABLE ||
           (block->kind == KIND_ATOMIC_UNCOLLECTABLE && graph->gc->has_atomic_uncollectable);
}

/* A fiber's object lives until the fiber ends, whatever else refers to it. So it belongs to the
 * fiber's holder, and other references to it count only as guesses. */
static inline bool is_fiber(const struct graph *graph, object_id object)
{
    return graph->fiber_bits && graph->fiber_bits[object / 64] >> object % 64 & 1;
}

/* The steps, in their order. */
void threads_find(struct graph *graph);
struct error *free_lists_read(struct graph *graph);
struct error *objects_list(struct graph *graph);
struct error *typing_follow_variables(struct graph *graph);
struct error *typing_read_vtables(struct graph *graph);
struct error *fibers_find(struct graph *graph);
struct error *static_roots_scan(struct graph *graph);
struct error *stack_roots_scan(struct graph *graph);
struct error *fiber_roots_scan(struct graph *graph);
struct error *references_scan(struct graph *graph);
struct error *finalizer_roots_add(struct graph *graph);
struct error *zeroed_blocks_find(struct graph *graph);

/* The address of the thread-local free lists in a GC_thread, or 0. */
address thread_free_lists(const struct graph *graph, address gc_thread);
