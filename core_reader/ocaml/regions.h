/* Finds the memory that makes up an OCaml heap: minor heaps, chunks, pools and large blocks. */
#pragma once

#include "core_reader/ocaml/mutators.h"

enum region_kind {
    REGION_YOUNG, /* the used part of a minor heap: consecutive blocks */
    REGION_CHUNK, /* OCaml 4's major heap: consecutive blocks, some of them free */
    REGION_SLOTS, /* OCaml 5's pool of equal slots, or one large block */
};

struct region {
    struct range range; /* from the first header */
    enum region_kind kind;
    uint64_t slot_words, min_words; /* a smaller block would have a smaller slot */

    /* Set as the graph is built. */
    const unaligned_word *words; /* NULL if they cannot be read */
    uint32_t first_object, end_object;
};

static inline uint64_t region_words(const struct region *region)
{
    return (region->range.end - region->range.start) / WORD;
}

struct error *region_view(struct target *target, struct region *region);

/* Appends to an array of struct region. */
struct error *regions_find(const struct mutators *mutators, GArray *regions);

/* Appends the struct range of each empty pool that OCaml 5 keeps, and does not count as heap. */
struct error *spare_pools_find(const struct ocaml *ocaml, GArray *ranges);

struct error *chunks_check_size(const struct mutators *mutators);

/* OCaml 5's own heap statistics, summed over running domains and domains that have ended. */
struct error *shared_heap_stats(const struct mutators *mutators, struct heap_stats *sum);
