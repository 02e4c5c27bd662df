/* Builds the heap's graph: from the blocks, less what is free, to objects, types, references and
 * roots. As for the collector itself, any word that points into an object is a reference. */
#pragma once

#include "core_reader/boehm/blocks.h"
#include "core_reader/model/heap_builder.h"
#include "core_reader/native/types.h"

/* A thread whose stack the collector scans. */
struct mutator {
    const struct thread *thread;
    address record;    /* libgc's; 0 where it has no threads */
    address stack_end; /* 0 for the main thread */
    GArray *stack;     /* of struct native_frame */
};

/* What DWARF says of the objects that a pointer of some type leads to. */
struct view {
    struct native_type *type; /* for an array, made up */
    uint32_t name;            /* an index of type_names */
};

struct graph {
    const struct gc *gc;
    struct snapshot *snapshot;
    struct heap *heap;
    struct blocks blocks;
    GArray *mutators;
    bool has_sound_marks;              /* no collection is under way */
    bool has_hidden_roots;             /* the host marks objects itself, or may */
    uint8_t valid_offsets[BLOCK_SIZE]; /* at which a pointer holds an object */
    bool has_interior_pointers;        /* at all of them, and beyond */

    struct type_table *types;
    GArray *views;
    uint32_t *view_of; /* for each object an index of views, plus one; NULL without DWARF */
};

/* Up to the objects and their types. The graph needs clearing even after an error. */
struct error *graph_open(const struct gc *gc, struct snapshot *snapshot, struct graph *graph);
void graph_clear(struct graph *graph);

object_id object_around(const struct graph *graph, address at, bool is_from_stack);

/* The object that the collector would mark for a word. From a stack, any interior pointer counts.
 */
static inline object_id object_held_by(const struct graph *graph, uint64_t word, bool is_from_stack)
{
    if (!range_holds(graph->blocks.span, word))
        return NO_OBJECT;
    object_id object = heap_find(graph->heap, word);
    return G_LIKELY(object != NO_OBJECT) ? object : object_around(graph, word, is_from_stack);
}

/* NULL if its memory is missing. */
static inline const unaligned_word *words_at(const struct block *block, address at)
{
    return block->words ? block->words + (at - block->start) / WORD : NULL;
}

static inline const struct view *view_of(const struct graph *graph, object_id object)
{
    uint32_t number = graph->view_of ? graph->view_of[object] : 0;
    return number ? &g_array_index(graph->views, struct view, number - 1) : NULL;
}

static inline bool is_uncollectable(const struct graph *graph, const struct block *block)
{
    return block->kind == KIND_UNCOLLECTABLE ||
           (block->kind == KIND_ATOMIC_UNCOLLECTABLE && graph->gc->has_atomic_uncollectable);
}

/* The steps, in their order. */
void threads_find(struct graph *graph);
struct error *free_lists_read(struct graph *graph);
struct error *census_list_objects(struct graph *graph);
struct error *typing_follow_variables(struct graph *graph);
struct error *typing_read_vtables(struct graph *graph);
struct error *static_roots_scan(struct graph *graph);
struct error *stack_roots_scan(struct graph *graph);
struct error *references_scan(struct graph *graph);
struct error *zeroed_blocks_find(struct graph *graph);

/* Where a thread's record has its free lists, or 0. */
address thread_free_lists(const struct graph *graph, address record);
