#include "core_reader/boehm/blocks.h"

#include "core_reader/base/progress.h"
#include "core_reader/model/heap_builder.h"

enum {
    IGNORE_OFF_PAGE = 1,
    IS_FREE = 4,
    MAX_JUMP = BLOCK_SIZE - 1, /* an entry up to this is an offset back to a large object's start */
    MAX_BOTTOM_INDICES = 1 << 20,
};

struct block_header {
    address next, previous, block;
    uint8_t kind, flags;
    uint16_t last_reclaimed;
    uint64_t size, descriptor;
};

/* A block has one mark more than it has objects, and the last mark is always set. */
enum { MAX_MARKS = MAX_SLOTS + 1 };

/* With the count of marks and a byte for each. A smaller header's neighbour is a header too. */
enum { LARGEST_HEADER = sizeof(struct block_header) + 4 * WORD + MAX_MARKS / WORD * WORD };

struct walk {
    const struct gc *gc;
    struct heap *heap;
    struct blocks *blocks;
    uint64_t total_size;
    address end; /* of the last block */
};

static struct error *add_fault(const struct walk *walk, address at, const char *description)
{
    return heap_add_fault(
        walk->heap,
        (struct fault){at, NO_OBJECT, .field = -1, .problem = description, .hides_objects = true});
}

static int compare_keys(const void *one, const void *other)
{
    const struct bottom_index *a = one;
    const struct bottom_index *b = other;
    return (a->key > b->key) - (a->key < b->key);
}

/* gc_locate has checked that these hash chains end. */
static struct error *list_bottom_indices(const struct gc *gc, struct blocks *blocks)
{
    for (size_t i = 0; i < TOP_INDEX_ENTRIES; i++) {
        for (address index = target_peek_word(gc->target, gc->top_index + i * WORD);
             index != gc->all_nils;
             index = target_peek_word(gc->target, index + BOTTOM_INDEX_NEXT)) {
            if (blocks->index_count == MAX_BOTTOM_INDICES)
                return heap_too_large("4 TiB or more");
            TRY(SCRATCH_FIT(blocks->indices, blocks->index_count + 1));
            struct bottom_index *bottom = &blocks->indices[blocks->index_count++];
            bottom->key = target_peek_word(gc->target, index + BOTTOM_INDEX_KEY);
            bottom->index = index;
        }
    }
    if (blocks->index_count)
        qsort(blocks->indices, blocks->index_count, sizeof *blocks->indices, compare_keys);
    for (size_t i = 0; i < blocks->index_count; i++) {
        struct bottom_index *bottom = &blocks->indices[i];
        bottom->next = blocks->buckets[bottom->key % INDEX_BUCKETS];
        blocks->buckets[bottom->key % INDEX_BUCKETS] = bottom;
    }
    return NULL;
}

static bool is_valid(const struct block_header *header, address start)
{
    if (header->size == 0 || header->size >> (INDEX_ADDRESS_BITS - 1))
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
    struct block_header header;
    if (!succeeded(target_read(walk->gc->target, at, &header, sizeof header)) ||
        !is_valid(&header, start))
        return add_fault(walk, start, "the header of its block is broken");
    if (start < walk->end)
        return add_fault(walk, start, "its block overlaps the one before");
    walk->end = start + (header.size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    walk->total_size += walk->end - start;
    range_append(walk->heap->regions, (struct range){start, walk->end});
    range_append(walk->heap->tables, (struct range){at, at + LARGEST_HEADER});
    if (header.flags & IS_FREE)
        return NULL;
    TRY(SCRATCH_FIT(blocks->all, blocks->count + 1));
    blocks->all[blocks->count++] =
        (struct block){.start = start,
                       .size = header.size,
                       .descriptor = header.descriptor,
                       .header = at,
                       .next_unswept = header.next,
                       .last_reclaimed = header.last_reclaimed,
                       .kind = header.kind,
                       .ignores_off_page = header.flags & IGNORE_OFF_PAGE};
    blocks->range = (struct range){blocks->all[0].start, walk->end};
    return NULL;
}

static struct error *walk_bottom_index(struct walk *walk, struct bottom_index *bottom)
{
    uint64_t entries[BOTTOM_INDEX_ENTRIES];
    TRY(target_read(walk->gc->target, bottom->index, entries, sizeof entries));
    range_append(walk->heap->tables, (struct range){bottom->index, bottom->index + sizeof entries});
    for (size_t i = 0; i < BOTTOM_INDEX_ENTRIES; i++) {
        address at = (bottom->key * BOTTOM_INDEX_ENTRIES + i) * BLOCK_SIZE;
        if (entries[i] > MAX_JUMP)
            TRY(add_block(walk, at, entries[i]));
        bottom->numbers[i] = at < walk->blocks->range.end ? (uint32_t)walk->blocks->count : 0;
    }
    return NULL;
}

static size_t mark_step(const struct gc *gc, const struct block *block)
{
    if (!gc->marks_granules)
        return 1;
    return block->size > MAX_SMALL_SIZE ? MAX_SLOTS : block->size / GRANULE;
}

static address count_of_marks(const struct gc *gc, const struct block *block)
{
    return block->header + sizeof(struct block_header) + (gc->marks_granules ? WORD : 0);
}

static bool read_marks(const struct gc *gc, const struct block *block, size_t size, uint8_t *marks)
{
    return succeeded(target_read(gc->target, count_of_marks(gc, block) + WORD, marks, size));
}

/* A mark is a byte or a bit, depending on the build. The majority of the first blocks decides. */
static bool has_mark_bytes(const struct gc *gc, const struct blocks *blocks)
{
    enum { SAMPLE_SIZE = 64 };
    size_t matches = 0;
    size_t sampled = MIN(blocks->count, SAMPLE_SIZE);
    for (size_t number = 0; number < sampled; number++) {
        const struct block *block = &blocks->all[number];
        uint8_t marks[MAX_MARKS];
        size_t last = block_slots(block) * mark_step(gc, block);
        bool are_bytes = read_marks(gc, block, last + 1, marks) && marks[last] == 1;
        for (size_t i = 0; i < last && are_bytes; i++)
            are_bytes = marks[i] <= 1;
        matches += are_bytes;
    }
    return 2 * matches > sampled;
}

static struct error *fill_block(const struct gc *gc, struct block *block, bool has_bytes)
{
    uint8_t marks[MAX_MARKS] = {0};
    read_marks(gc, block, has_bytes ? sizeof marks : MAX_SLOTS / 8, marks);
    block->has_no_marks = target_peek_word(gc->target, count_of_marks(gc, block)) == 0;
    size_t step = mark_step(gc, block);
    for (size_t slot = 0, count = block_slots(block); slot < count; slot++) {
        size_t mark = slot * step;
        if (has_bytes ? marks[mark] : marks[mark / 8] >> mark % 8 & 1)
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

/* Compares each block's marks with its hb_n_marks. Returns false if they differ by more than
 * parallel marking explains: that may count an object twice, or leave 1 in an unmarked block. */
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
        blocks->has_missing_marks |= block->lacks_marks;
        all_counted += MIN(counted, UINT32_MAX);
        all_found += found;
    }
    return all_counted <= 2 * all_found + blocks->count + MAX_SLOTS;
}

struct error *blocks_read(const struct gc *gc, struct heap *heap, struct snapshot *snapshot,
                          struct blocks *blocks)
{
    struct walk walk = {gc, heap, blocks};
    struct error *missing = NULL;
    TRY(list_bottom_indices(gc, blocks));
    for (size_t i = 0; i < blocks->index_count && succeeded(progress_report(NULL, 0, 0)); i++)
        error_keep_first(&missing, walk_bottom_index(&walk, &blocks->indices[i]));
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

bool is_atomic_object(const struct gc *gc, address at, uint64_t *size)
{
    uint64_t key = at >> INDEX_BITS;
    address index = target_peek_word(gc->target, gc->top_index + key % TOP_INDEX_ENTRIES * WORD);
    while (index != gc->all_nils && target_peek_word(gc->target, index + BOTTOM_INDEX_KEY) != key)
        index = target_peek_word(gc->target, index + BOTTOM_INDEX_NEXT);
    address entry =
        target_peek_word(gc->target, index + at / BLOCK_SIZE % BOTTOM_INDEX_ENTRIES * WORD);
    struct block_header header;
    if (entry <= MAX_JUMP || !succeeded(target_read(gc->target, entry, &header, sizeof header)))
        return false;
    *size = header.size;
    return header.descriptor == 0;
}
