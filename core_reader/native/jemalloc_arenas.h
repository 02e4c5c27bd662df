/* Finds the arenas of jemalloc 5.3, and what they lead to: the radix tree of extents, the blocks of
 * metadata and the thread caches. The layout is that of a 64-bit build with pages of 4 KiB. */
#pragma once

#include "core_reader/target/target.h"

enum { JEMALLOC_PAGE = 4096, JEMALLOC_ARENA_LIMIT = 4096 };

struct jemalloc_arenas {
    address by_number[JEMALLOC_ARENA_LIMIT]; /* of each arena_t; 0 where there is none */
    address tree_root;                       /* 0 if the layout is not the known one */
    uint64_t active_size;                    /* of slabs and large blocks, as the arenas count it */
    GArray *metadata;                        /* of struct range, by address */

    address *cached; /* the blocks that wait in thread caches, by address */
    size_t cached_count;
    GHashTable *cache_arrays; /* the addresses of the blocks in which the caches list those */

    bool is_damaged;
};

/* `inside` is any address in the file that contains jemalloc. */
struct error *jemalloc_arenas_find(struct target *target, address inside,
                                   struct jemalloc_arenas **arenas);

void jemalloc_arenas_destroy(struct jemalloc_arenas *arenas);
DEFINE_CLEANUP(jemalloc_arenas)
