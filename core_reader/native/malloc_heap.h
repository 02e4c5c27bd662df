/* The memory that the program's malloc manages, in the same form for every allocator. */
#pragma once

#include "core_reader/base/scratch.h"
#include "core_reader/target/target.h"

struct malloc_arena {
    uint64_t used_size, free_size;
};

/* A range that consists only of blocks, their headers and free space. */
struct malloc_area {
    struct range range;
    int arena; /* an index of `arenas`; -1 for a block that has a mapping of its own */
};

struct malloc_heap {
    const char *allocator; /* static or interned, such as "glibc"; NULL if there is no malloc */
    bool is_read;          /* false for an allocator whose layout gcwhy does not know */

    /* The allocator's own totals, resident or not. Blocks that wait in a cache are free. */
    uint64_t used_size; /* with the blocks' headers */
    uint64_t free_size;
    int64_t retained_size; /* address space whose pages were given back; -1 if not applicable */
    GArray *arenas;        /* of struct malloc_arena */

    struct range *blocks; /* in use, by address: from malloc's result to the end of usable bytes */
    size_t block_count;
    size_t header_size; /* bytes that lie before each block, and count as used */
    GArray *areas;      /* of struct malloc_area, by address; damaged parts are in none */
    GArray *metadata;   /* of struct range: the allocator's own tables, outside the areas */

    struct error *warning; /* what could not be read, or NULL */
};

/* `resident` (of struct range, by address) has the anonymous pages that may hold anything but
 * zeros. `collected` (likewise) has the collector's heap, whose content is never taken for the
 * header of a block. Damage becomes the result's warning; an error is gcwhy's own, such as no
 * memory. */
struct error *malloc_heap_read(struct target *target, const GArray *resident,
                               const GArray *collected, struct malloc_heap **heap);

void malloc_heap_destroy(struct malloc_heap *heap);
DEFINE_CLEANUP(malloc_heap)

/* For the reader of an allocator, which must leave the blocks and the areas sorted. */
struct error *malloc_heap_add_block(struct malloc_heap *heap, struct range block);

/* The readers. Each sets is_read only if the layout has passed its checks. */
struct error *glibc_malloc_read(struct target *target, const GArray *resident,
                                const GArray *collected, struct malloc_heap *heap);
struct error *jemalloc_read(struct target *target, address malloc_function,
                            struct malloc_heap *heap);
