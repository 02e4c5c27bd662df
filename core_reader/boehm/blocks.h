/* The blocks that are in use. One holds small objects of one size and kind, or one large object. */
#pragma once

#include "core_reader/boehm/gc.h"
#include "core_reader/model/heap.h"

enum { MOST_SLOTS = BLOCK_SIZE / GRANULE, REGION_BUCKETS = 4096, REGION_BITS = 22 };

/* A bit for each slot of a block. */
struct slot_set {
    uint64_t words[MOST_SLOTS / 64];
};

static inline bool slot_set_has(const struct slot_set *set, size_t slot)
{
    return set->words[slot / 64] >> slot % 64 & 1;
}

static inline void slot_set_add(struct slot_set *set, size_t slot)
{
    set->words[slot / 64] |= UINT64_C(1) << slot % 64;
}

struct block {
    address start;
    uint64_t size;               /* of each object */
    uint64_t descriptor;         /* of where an object has pointers */
    const unaligned_word *words; /* of a large atomic object only the first; NULL if missing */
    address header, next_unswept;
    struct slot_set marked, free;
    uint16_t swept_in; /* the number of a collection */
    uint8_t kind;
    bool ignores_far_pointers; /* those beyond its first 4 KiB */
    bool is_unswept;
    bool is_cleared;  /* by its count of marks, which parallel marking may leave too high */
    bool lacks_marks; /* it has fewer than that count */
};

static inline size_t block_slots(const struct block *block)
{
    return block->size > MAX_SMALL_SIZE ? 1 : (uint32_t)BLOCK_SIZE / (uint32_t)block->size;
}

/* As in libgc, a hash table of regions, each with an entry for every 4 KiB. */
struct blocks {
    struct block *all; /* by address */
    size_t count;
    struct range span;
    bool lack_marks; /* some do */
    struct region {
        uint64_t key;
        address index; /* libgc's */
        struct region *next;
        uint32_t numbers[BOTTOM_INDEX_ENTRIES]; /* of blocks, plus one */
    } * regions, *buckets[REGION_BUCKETS];
    size_t region_count;
};

/* What is broken becomes a fault of the heap, and what is missing an warning. */
struct error *blocks_read(const struct gc *gc, struct heap *heap, struct snapshot *snapshot,
                          struct blocks *blocks);
void blocks_clear(struct blocks *blocks);

static inline struct block *block_at(const struct blocks *blocks, address at)
{
    uint64_t key = at >> REGION_BITS;
    const struct region *region = blocks->buckets[key % REGION_BUCKETS];
    while (region && region->key != key)
        region = region->next;
    uint32_t number = region ? region->numbers[at / BLOCK_SIZE % BOTTOM_INDEX_ENTRIES] : 0;
    return number ? &blocks->all[number - 1] : NULL;
}

/* The slot around an address in a block; block_slots() or more in the padding at its end. */
static inline size_t slot_around(const struct block *block, address at)
{
    if (block->size > MAX_SMALL_SIZE)
        return at - block->start >= block->size;
    return (uint32_t)(at - block->start) / (uint32_t)block->size;
}

/* Without the others: whether an atomic object starts there, and its size. */
bool is_atomic_object(const struct gc *gc, address at, uint64_t *size);
