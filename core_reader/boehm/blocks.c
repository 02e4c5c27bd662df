#include "core_reader/boehm/blocks.h"

#include "core_reader/base/progress.h"
#include "core_reader/model/heap_builder.h"

enum {
    IGNORES_FAR_POINTERS = 1,
    IS_FREE = 4,
    LONGEST_JUMP = BLOCK_SIZE - 1, /* an entry up to this leads back to a large object's start */
    MOST_REGIONS = 1 << 20,
};

struct header {
    address next, previous, block;
    uint8_t kind, flags;
    uint16_t swept_in;
    uint64_t size, descriptor;
};

/* A map of granules precedes the count of marks, if there is a mark for each granule. After the
 * last object's comes one that is always set. */
struct marks {
    uint8_t bytes[MOST_SLOTS + 1];
};

struct walk {
    const struct gc *gc;
    struct heap *heap;
    struct blocks *blocks;
    uint64_t total_size;
    address end; /* of the last block */
};

static struct error *add_fault(const struct walk *walk, address at, const char *problem)
{
    return heap_add_fault(walk->heap, (struct fault){at, NO_OBJECT, .field = -1, .problem = problem,
                                                     .hides_objects = true});
}

static int compare_regions(const void *one, const void *other)
{
    const struct region *a = one;
    const struct region *b = other;
    return (a->key > b->key) - (a->key < b->key);
}

/* gc_locate has followed these chains to their ends. */
static struct error *list_regions(const struct gc *gc, struct blocks *blocks)
{
    for (size_t i = 0; i < TOP_INDEX_ENTRIES; i++) {
        for (address index = target_peek_word(gc->target, gc->top_index + i * WORD);
             index != gc->all_nils;
             index = target_peek_word(gc->target, index + BOTTOM_INDEX_NEXT)) {
            if (blocks->region_count == MOST_REGIONS)
                return heap_too_large("4 TiB or more");
            TRY(SCRATCH_FIT(blocks->regions, blocks->region_count + 1));
            struct region *region = &blocks->regions[blocks->region_count++];
            region->key = target_peek_word(gc->target, index + BOTTOM_INDEX_KEY);
            region->index = index;
        }
    }
    if (blocks->region_count)
        qsort(blocks->regions, blocks->region_count, sizeof *blocks->regions, compare_regions);
    for (size_t i = 0; i < blocks->region_count; i++) {
        struct region *region = &blocks->regions[i];
        region->next = blocks->buckets[region->key % REGION_BUCKETS];
        blocks->buckets[region->key % REGION_BUCKETS] = region;
    }
    return NULL;
}

static bool is_sound(const struct header *header, address start)
{
    if (header->size == 0 || header->size >> INDEX_ADDRESS_BITS)
        return false;
    if (header->flags & IS_FREE)
        return header->size % BLOCK_SIZE == 0;
    /* A normal object is scanned whole, or without the word that libgc adds to its end. */
    bool is_small_normal = header->kind == KIND_NORMAL && header->size <= MAX_SMALL_SIZE;
    if (is_small_normal && header->descriptor != header->size &&
        header->descriptor != header->size - WORD)
        return false;
    return header->block == start && header->size % GRANULE == 0;
}

static struct error *add_block(struct walk *walk, address start, address at)
{
    struct blocks *blocks = walk->blocks;
    struct header header;
    if (!succeeded(target_read(walk->gc->target, at, &header, sizeof header)) ||
        !is_sound(&header, start))
        return add_fault(walk, start, "the header of its block is broken");
    if (start < walk->end)
        return add_fault(walk, start, "its block overlaps the one before");
    walk->end = start + (header.size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    walk->total_size += walk->end - start;
    if (header.flags & IS_FREE)
        return NULL;
    TRY(SCRATCH_FIT(blocks->all, blocks->count + 1));
    blocks->all[blocks->count++] =
        (struct block){.start = start,
                       .size = header.size,
                       .descriptor = header.descriptor,
                       .header = at,
                       .next_unswept = header.next,
                       .swept_in = header.swept_in,
                       .kind = header.kind,
                       .ignores_far_pointers = header.flags & IGNORES_FAR_POINTERS};
    blocks->span = (struct range){blocks->all[0].start, walk->end};
    return NULL;
}

static struct error *walk_region(struct walk *walk, struct region *region)
{
    uint64_t entries[BOTTOM_INDEX_ENTRIES];
    TRY(target_read(walk->gc->target, region->index, entries, sizeof entries));
    for (size_t i = 0; i < BOTTOM_INDEX_ENTRIES; i++) {
        address at = (region->key * BOTTOM_INDEX_ENTRIES + i) * BLOCK_SIZE;
        if (entries[i] > LONGEST_JUMP)
            TRY(add_block(walk, at, entries[i]));
        region->numbers[i] = at < walk->blocks->span.end ? (uint32_t)walk->blocks->count : 0;
    }
    return NULL;
}

static size_t mark_step(const struct gc *gc, const struct block *block)
{
    if (!gc->marks_granules)
        return 1;
    return block->size > MAX_SMALL_SIZE ? MOST_SLOTS : block->size / GRANULE;
}

static address count_of_marks(const struct gc *gc, const struct block *block)
{
    return block->header + sizeof(struct header) + (gc->marks_granules ? WORD : 0);
}

static bool read_marks(const struct gc *gc, const struct block *block, size_t size,
                       struct marks *marks)
{
    return succeeded(target_read(gc->target, count_of_marks(gc, block) + WORD, marks->bytes, size));
}

/* Whether they are bytes or bits depends on the build. Bits would be followed by pointers. */
static bool has_mark_bytes(const struct gc *gc, const struct blocks *blocks)
{
    enum { VOTERS = 64 };
    size_t ayes = 0;
    size_t voters = MIN(blocks->count, VOTERS);
    for (const struct block *block = blocks->all; voters && block < blocks->all + voters; block++) {
        struct marks marks;
        size_t last = block_slots(block) * mark_step(gc, block);
        bool are_bytes = read_marks(gc, block, last + 1, &marks) && marks.bytes[last] == 1;
        for (size_t i = 0; i < last && are_bytes; i++)
            are_bytes = marks.bytes[i] <= 1;
        ayes += are_bytes;
    }
    return 2 * ayes > voters;
}

static struct error *fill_block(const struct gc *gc, struct block *block, bool has_bytes)
{
    struct marks marks = {0};
    read_marks(gc, block, has_bytes ? sizeof marks : MOST_SLOTS / 8, &marks);
    block->is_cleared = target_peek_word(gc->target, count_of_marks(gc, block)) == 0;
    size_t step = mark_step(gc, block);
    for (size_t slot = 0, count = block_slots(block); slot < count; slot++) {
        size_t mark = slot * step;
        if (has_bytes ? marks.bytes[mark] : marks.bytes[mark / 8] >> mark % 8 & 1)
            slot_set_add(&block->marked, slot);
    }
    size_t size = block->descriptor ? MAX(block->size, BLOCK_SIZE) : BLOCK_SIZE;
    const void *words = NULL;
    struct error *error = target_view(gc->target, block->start, size, &words);
    block->words = error ? NULL : words;
    /* A core may leave out a large buffer that was never written to. */
    if (!block->descriptor)
        g_clear_pointer(&error, error_destroy);
    return error;
}

/* Compares each block's marks with its count of them. False if the difference is too large for
 * parallel marking, which may count an object twice, or leave a count of 1 in an unmarked block. */
static bool compare_marks_with_counts(const struct gc *gc, struct blocks *blocks)
{
    uint64_t all_counted = 0;
    uint64_t all_found = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        struct block *block = &blocks->all[i];
        uint64_t counted = target_peek_word(gc->target, count_of_marks(gc, block));
        uint64_t found = 0;
        for (size_t word = 0; word < G_N_ELEMENTS(block->marked.words); word++)
            found += (uint64_t)__builtin_popcountll(block->marked.words[word]);
        block->lacks_marks = found < counted;
        blocks->lack_marks |= block->lacks_marks;
        all_counted += MIN(counted, UINT32_MAX);
        all_found += found;
    }
    return all_counted <= 2 * all_found + blocks->count + MOST_SLOTS;
}

struct error *blocks_read(const struct gc *gc, struct heap *heap, struct snapshot *snapshot,
                          struct blocks *blocks)
{
    struct walk walk = {gc, heap, blocks};
    struct error *missing = NULL;
    TRY(list_regions(gc, blocks));
    for (size_t i = 0; i < blocks->region_count && succeeded(progress_report(NULL, 0, 0)); i++)
        error_keep_first(&missing, walk_region(&walk, &blocks->regions[i]));
    bool has_bytes = has_mark_bytes(gc, blocks);
    for (size_t i = 0; i < blocks->count; i++)
        error_keep_first(&missing, fill_block(gc, &blocks->all[i], has_bytes));
    snapshot_warn_roots(snapshot, heap, "the heap is incomplete", missing);
    if (walk.total_size != gc_word(gc, 0) && !heap->fault_count && !heap->lacks_roots)
        return add_fault(&walk, gc->arrays.start, "the blocks do not add up to the heap's size");
    if (target_info(gc->target)->is_core && !compare_marks_with_counts(gc, blocks))
        return add_fault(&walk, gc->arrays.start, "the blocks have fewer marks than they count");
    return NULL;
}

void blocks_clear(struct blocks *blocks)
{
    scratch_clear(&blocks->all);
    scratch_clear(&blocks->regions);
}

bool is_atomic_object(const struct gc *gc, address at, uint64_t *size)
{
    uint64_t key = at >> REGION_BITS;
    address index = target_peek_word(gc->target, gc->top_index + key % TOP_INDEX_ENTRIES * WORD);
    while (index != gc->all_nils && target_peek_word(gc->target, index + BOTTOM_INDEX_KEY) != key)
        index = target_peek_word(gc->target, index + BOTTOM_INDEX_NEXT);
    address entry =
        target_peek_word(gc->target, index + at / BLOCK_SIZE % BOTTOM_INDEX_ENTRIES * WORD);
    struct header header;
    if (entry <= LONGEST_JUMP || !succeeded(target_read(gc->target, entry, &header, sizeof header)))
        return false;
    *size = header.size;
    return header.descriptor == 0;
}
