/* Builds the graph of an OCaml heap: its objects, their references and the roots. This header has
 * the state and the steps that the files involved share; read_heap in graph.c runs the steps. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/ocaml/regions.h"
#include "core_reader/ocaml/types.h"

/* A top-level value that is a module, whose members become holders too. */
struct submodule {
    const struct typed_value *value;
    const char *lasting_name;
};

struct graph {
    const struct mutators *mutators;
    const struct ocaml *ocaml;
    struct target *target;
    struct snapshot *snapshot;
    struct heap *heap;
    struct types *types;
    GArray *regions; /* of struct region, by address */
    const struct typed_modules *typed_modules;
    GArray *submodules; /* of struct submodule */

    /* Blocks of dead_colour at or above sweep_from are garbage that has not been swept yet. */
    uint64_t dead_colour;
    address sweep_from;

    /* A cache of the last pointers that were found to lead outside the heap. */
    struct range static_data;
    address foreign_block;

    GHashTable *sites;         /* maps a frame word to its struct site */
    GHashTable *buffers;       /* maps a Bigarray's proxy to its external.buffer */
    GHashTable *module_blocks; /* in bytecode; their fields count as roots, not references */
    GHashTable *ephemerons;
    GHashTable *originals; /* maps a block that is being promoted to its fields in the minor heap */
};

/* *graph is the caller's to destroy even after a failure. */
struct error *graph_create(const struct mutators *mutators, struct snapshot *snapshot,
                           struct graph **graph);
void graph_destroy(struct graph *graph);
DEFINE_CLEANUP(graph)

/* Turns an error, if there is one, into a warning that live objects may seem unreachable. */
void graph_warn(struct graph *graph, const char *what, struct error *error);

struct error *blocks_find_dead_colour(struct graph *graph);
struct error *blocks_add(struct graph *graph, struct region *region);

/* Resolves a pointer that is not to the start of a block. If it dangles and `fault` is not NULL,
 * describes that in *fault. */
object_id pointer_resolve_slowly(struct graph *graph, uint64_t word, struct fault *fault);

static inline object_id pointer_resolve(struct graph *graph, uint64_t word, struct fault *fault)
{
    if (word & 1)
        return NO_OBJECT;
    object_id object = heap_find(graph->heap, word);
    return G_LIKELY(object != NO_OBJECT) ? object : pointer_resolve_slowly(graph, word, fault);
}

struct error *fields_add_refs(struct graph *graph);
struct error *ephemerons_find(struct graph *graph);

/* Each of these adds the references, or the memory outside the heap, of one special block. */
struct error *ephemeron_add_ref(struct graph *graph, object_id object,
                                const unaligned_word *fields);
struct error *custom_add_external(struct graph *graph, object_id object,
                                  const unaligned_word *fields);
struct error *continuation_add_refs(struct graph *graph, object_id object, uint64_t stack);

/* Each of these adds the roots that it can find, even if others are missing. */
struct error *module_roots_add(struct graph *graph);
void runtime_roots_add(struct graph *graph);
void stack_roots_add(struct graph *graph);

/* typed_heap.c: these two use the program's build files, and follow fields_add_refs. */
struct error *typed_heap_spread(struct graph *graph);
struct error *typed_heap_add_members(struct graph *graph);

/* Maps the address of a module's field to the "file:line" that computed its value, where known. */
GHashTable *initializers_find(const struct ocaml *ocaml, const struct symbol *module);

/* Adds a root if a value is a block of the heap. The holder is added with its first root. */
struct error *graph_add_root(struct graph *graph, const struct holder *holder, uint64_t value);
struct error *graph_add_root_at(struct graph *graph, const struct holder *holder, address slot);

/* custom_blocks.c: adds external memory that starts at an address. */
struct error *graph_add_buffer(struct graph *graph, struct external external, address at);

/* custom_blocks.c: lets a custom or abstract block own the C memory that it points to. */
struct error *graph_add_wrapper(struct graph *graph, object_id object,
                                const unaligned_word *fields);
