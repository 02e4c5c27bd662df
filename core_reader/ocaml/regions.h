/* The stretches of memory that make up an OCaml heap. */
#pragma once

#include "core_reader/ocaml/world.h"

enum region_kind {
    REGION_YOUNG, /* the used part of a minor heap: block after block */
    REGION_CHUNK, /* OCaml 4's major heap: block after block, free ones too */
    REGION_SLOTS, /* OCaml 5's pool of equal slots, or one large block */
};

struct region {
    enum region_kind kind;
    address start, end; /* start is the first header */
    uint64_t slot_words;
};

/* Appends to an array of struct region. */
struct error *regions_find(const struct world *world, GArray *regions);

/* OCaml 5's own statistics, summed over the domains and what those that ended left. */
struct error *shared_heap_stats(const struct world *world, struct heap_stats *sum);
