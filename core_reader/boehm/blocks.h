/* Reads the heap blocks of libgc (the Boehm garbage collector) that are in use. A block holds
 * either one large object, or equal slots for small objects of one kind. */
#pragma once

#include "core_reader/boehm/gc.h"
#include "core_reader/model/heap.h"

enum { MAX_SLOTS = BLOCK_SIZE / GRANULE, INDEX_BUCKETS = 4096, INDEX_BITS = 22 };

struct slot_set {
    uint64_t words[MAX_SLOTS / 64];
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
    uint64_t descriptor;         /* hb_descr: which words of an object may be pointers */
    const unaligned_word *words; /* NULL if missing; only 4 KiB of a large atomic object */
    address header, next_unswept;
    struct slot_set marked, free;
    uint16_t last_reclaimed; /* hb_last_reclaimed: the number of a collection */
    uint8_t kind;
    bool ignores_off_page; /* pointers beyond the object's first 4 KiB do not keep it alive */
    bool is_unswept;
    bool has_no_marks; /* hb_n_marks is 0; parallel marking may leave that too high */
    bool lacks_marks;  /* fewer marks are set than hb_n_marks counts */
};

static inline size_t block_slots(const struct block *block)
{
    return block->size > MAX_SMALL_SIZE ? 1 : (uint32_t)BLOCK_SIZE / (uint32_t)block->size;
}

/* All blocks, with a hash table like libgc's: a bottom index has an entry for every 4 KiB. */
struct blocks {
    struct block *all; /* by address */
    size_t count;
    struct range range;
    bool has_missing_marks; /* some block lacks marks */
    struct bottom_index {
        uint64_t key;
        address index; /* of libgc's own bottom_index */
        struct bottom_index *next;
        uint32_t numbers[BOTTOM_INDEX_ENTRIES]; /* indices of `all`, plus one */
    } * indices, *buckets[INDEX_BUCKETS];
    size_t index_count;
};

/* Corruption becomes a fault of the heap, and missing memory becomes a warning. */
struct error *blocks_read(const struct gc *gc, struct heap *heap, struct snapshot *snapshot,
                          struct blocks *blocks);

static inline struct block *block_at(const struct blocks *blocks, address at)
{
    uint64_t key = at >> INDEX_BITS;
    const struct bottom_index *bottom = blocks->buckets[key % INDEX_BUCKETS];
    while (bottom && bottom->key != key)
        bottom = bottom->next;
    uint32_t number = bottom ? bottom->numbers[at / BLOCK_SIZE % BOTTOM_INDEX_ENTRIES] : 0;
    return number ? &blocks->all[number - 1] : NULL;
}

/* The slot that contains an address; block_slots() or more in the padding at the block's end. */
static inline size_t slot_around(const struct block *block, address at)
{
    if (block->size > MAX_SMALL_SIZE)
        return at - block->start >= block->size;
    return (uint32_t)(at - block->start) / (uint32_t)block->size;
}

/* Whether an object is atomic (pointer-free), and its size. Needs no struct blocks. */
bool is_atomic_object(const struct gc *gc, address at, uint64_t *size);
