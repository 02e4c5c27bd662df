/* The stretches of memory that make up an OCaml heap. */
#pragma once

#include "core_reader/ocaml/world.h"

enum region_kind {
    REGION_YOUNG, /* the used part of a minor heap: block after block */
    REGION_CHUNK, /* OCaml 4's major heap: block after block, free ones too */
    REGION_SLOTS, /* OCaml 5's pool of equal slots, or one large block */
};

struct region {
    struct range range; /* from the first header */
    enum region_kind kind;
    uint64_t slot_words, least_words; /* a smaller block would have a smaller slot */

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
struct error *regions_find(const struct world *world, GArray *regions);

/* Fails unless the chunks of OCaml 4 add up to the size that the runtime counts. */
struct error *chunks_check_size(const struct world *world);

/* OCaml 5's own statistics, summed over the domains and what those that ended left. */
struct error *shared_heap_stats(const struct world *world, struct heap_stats *sum);
