/* An OCaml heap on its way to becoming a graph, as the files that build it share it. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/ocaml/regions.h"
#include "core_reader/ocaml/types.h"

struct graph {
    const struct world *world;
    struct target *target;
    struct snapshot *snapshot;
    struct heap *heap;
    struct types *types;
    GArray *regions; /* of struct region, by address */

    /* Blocks of this colour are dead from that address on. */
    uint64_t dead_colour;
    address sweep_from;

    /* The last pointers that proved to lead outside the heap. */
    struct range static_data;
    address foreign_block;

    GHashTable *sites;   /* a frame's word to its struct site */
    GHashTable *buffers; /* a Bigarray's proxy to its external.buffer */
    GHashTable *tables;  /* bytecode's blocks whose fields are roots, and so not references */
    GHashTable *ephemerons;
    GHashTable *originals; /* a block that a minor collection has just copied, to its old fields */
};

/* *graph is the caller's to destroy even after a failure. */
struct error *graph_create(const struct world *world, struct snapshot *snapshot,
                           struct graph **graph);
void graph_destroy(struct graph *graph);
DEFINE_CLEANUP(graph)

/* Takes an error, if any, to mean that something live may not be reached. */
void graph_lack(struct graph *graph, const char *what, struct error *error);

/* blocks.c: a broken header becomes a fault. */
struct error *blocks_find_dead_colour(struct graph *graph);
struct error *blocks_add(struct graph *graph, struct region *region);

/* pointers.c: what a pointer that is to no block's start leads to. *fault may be NULL; else its
 * problem is set if the pointer dangles. */
object_id pointer_resolve_slowly(struct graph *graph, uint64_t word, struct fault *fault);

static inline object_id pointer_resolve(struct graph *graph, uint64_t word, struct fault *fault)
{
    if (word & 1)
        return NO_OBJECT;
    object_id object = heap_find(graph->heap, word);
    return G_LIKELY(object != NO_OBJECT) ? object : pointer_resolve_slowly(graph, word, fault);
}

/* fields.c */
struct error *fields_add_refs(struct graph *graph);

/* ephemerons.c */
struct error *ephemerons_find(struct graph *graph);
struct error *ephemeron_add_ref(struct graph *graph, object_id object,
                                const unaligned_word *fields);

/* externals.c */
struct error *custom_add_external(struct graph *graph, object_id object,
                                  const unaligned_word *fields);

/* The roots. Each adds what it can before it fails. */
struct error *module_roots_add(struct graph *graph);
void runtime_roots_add(struct graph *graph);
void stack_roots_add(struct graph *graph);

/* stack_roots.c: what a suspended fiber's frames hold. */
struct error *continuation_add_refs(struct graph *graph, object_id object, uint64_t stack);

/* Adds a root if a value is a block of the heap. The holder is added with its first root. */
struct error *graph_add_root(struct graph *graph, const struct holder *holder, uint64_t value);
struct error *graph_add_root_at(struct graph *graph, const struct holder *holder, address slot);

/* The state that OCaml 5's domains left when they ended (orph_structs). */
struct error *graph_read_orphaned(struct graph *graph, unsigned offset, address *first);
