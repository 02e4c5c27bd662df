/* What the files that read glibc's malloc share. The layouts are those of 64-bit glibc 2.28 to
 * 2.43, in malloc/malloc.c and malloc/arena.c. */
#pragma once

#include "core_reader/base/word.h"
#include "core_reader/native/malloc_heap.h"

/* A chunk starts with the size of the chunk before it, which is valid only if that chunk is free.
 * Its own size follows, with flags in the low bits, and then the block that malloc returns. */
enum { CHUNK_SIZE_FIELD = 8, CHUNK_HEADER = 16, CHUNK_ALIGNMENT = 16, SMALLEST_CHUNK = 32 };
enum { PREV_INUSE = 1, IS_MMAPPED = 2, NON_MAIN_ARENA = 4, CHUNK_FLAGS = 7 };

enum { MAIN_ARENA = 0, NO_ARENA = -1 };

struct glibc_arena {
    struct range state; /* its struct malloc_state */
    address fastbins;   /* 0 from glibc 2.43, which has none */
    address top;        /* the free chunk at the end of the arena's newest memory */
    uint64_t system_size;
    bool is_contiguous;
    bool may_be_changing; /* a thread may have been stopped while it worked on the arena */
};

/* Memory that malloc took from the system: the main arena's, a heap of another arena, or the
 * mapping of a single chunk. */
struct glibc_region {
    struct range range;
    int arena;
    address first_chunk;
    address block_end; /* only for the mapping of a single chunk */
};

struct glibc {
    struct target *target;
    const GArray *resident, *collected;
    struct malloc_heap *heap;

    GArray *arenas;  /* of struct glibc_arena, in the order of heap->arenas */
    GArray *regions; /* of struct glibc_region, by address */

    bool has_parameters; /* whether mp_ was found, which has the next four */
    address sbrk_base;
    uint64_t mmapped_size, peak_mmapped_size;
    uint32_t mmapped_count; /* UINT32_MAX before glibc 2.43, where the size is enough */

    uint64_t lost_size; /* of malloc's memory that is damaged or missing */
};

/* The steps, in order. If the first finds no arena, the others must not run. */
void glibc_find_arenas(struct glibc *glibc);
void glibc_find_regions(struct glibc *glibc);
struct error *glibc_walk_region(struct glibc *glibc, const struct glibc_region *region);
void glibc_free_cached_blocks(struct glibc *glibc);

/* The end of the block of a chunk that has a mapping of its own, or 0 if there is no such chunk.
 * Its first word is its offset in the mapping. */
address glibc_mmapped_block_end(struct target *target, address mapping, uint64_t offset);

static inline struct glibc_arena *glibc_arena(const struct glibc *glibc, int index)
{
    return &g_array_index(glibc->arenas, struct glibc_arena, index);
}

static inline address align_up(address at, uint64_t alignment)
{
    return (at + alignment - 1) & -alignment;
}
