/* Reads the heap of jemalloc 5.3. Its memory consists of extents, which are runs of pages: a slab
 * of small blocks, one large block, or free pages. A radix tree maps the first and the last page of
 * every extent to its descriptor, so a walk of the tree gives all blocks in the order of addresses.
 */
#include "core_reader/base/word.h"
#include "core_reader/native/jemalloc_arenas.h"
#include "core_reader/native/malloc_heap.h"

enum { PAGE = JEMALLOC_PAGE };

/* The root and each leaf of the tree have this many entries. A leaf has one for each page. */
enum { NODE_ENTRIES = 1 << 18, NODE_SIZE = NODE_ENTRIES * WORD };
static const uint64_t DESCRIPTOR_MASK = 0xffffffffff80; /* the other bits of an entry are flags */

enum { SIZE_CLASSES = 232, SMALLEST_LARGE_SIZE = 16384, MOST_SLAB_BLOCKS = 512 };

/* A thread that is stopped inside malloc leaves a few entries or one slab half updated. */
enum { TOLERATED_ENTRIES = 32, TOLERATED_SIZE = 256 << 10, TOLERATED_PERCENT = 1 };

/* edata_t. GCC and clang fill bit fields from the lowest bit. */
struct descriptor {
    uint64_t arena : 12, is_slab : 1, : 1, is_from_hpa : 1, : 2, state : 3, size_class : 8,
        free_count : 10;
    address block; /* a large block starts at a random offset in the first page */
    uint64_t size; /* the bits below a page are a serial number */
    uint64_t unused[5];
    uint64_t free_bits[MOST_SLAB_BLOCKS / 64];
};

enum { STATE_ACTIVE = 0, STATE_RETAINED = 3, LAST_STATE = 5 };

struct extent {
    struct range range;
    struct descriptor descriptor;
    int arena; /* an index of the heap's arenas */
};

struct walk {
    struct target *target;
    struct malloc_heap *heap;
    struct jemalloc_arenas *arenas;
    int arena_indexes[JEMALLOC_ARENA_LIMIT]; /* by jemalloc's number, which has gaps */
    address position;                        /* the end of the last extent */
    size_t next_cached;

    uint64_t active_size, rejected_size;
    size_t bad_entries;
    bool uses_hpa; /* the experimental allocator of huge pages, whose free pages are in no extent */
};

/* 8, 16, 32, 48 and 64 bytes, and then four classes for each doubling. */
static uint64_t class_size(unsigned size_class)
{
    if (size_class <= 4)
        return size_class ? 16 * size_class : 8;
    uint64_t step = UINT64_C(16) << (size_class - 5) / 4;
    return step * (5 + (size_class - 5) % 4);
}

/* A small block that the heap profiler has sampled counts as the smallest large block. */
static uint64_t large_size(uint64_t size)
{
    return MAX(size, SMALLEST_LARGE_SIZE);
}

static struct malloc_arena *arena_of(struct walk *walk, const struct extent *extent)
{
    return &g_array_index(walk->heap->arenas, struct malloc_arena, extent->arena);
}

static uint64_t size_of(const struct extent *extent)
{
    return extent->range.end - extent->range.start;
}

/* Blocks must be asked for in the order of their addresses. */
static bool is_cached(struct walk *walk, address block)
{
    const struct jemalloc_arenas *arenas = walk->arenas;
    while (walk->next_cached < arenas->cached_count && arenas->cached[walk->next_cached] < block)
        walk->next_cached++;
    return walk->next_cached < arenas->cached_count && arenas->cached[walk->next_cached] == block;
}

static void count_as_used(struct malloc_arena *arena, uint64_t size)
{
    arena->used_size += size;
    arena->free_size -= size;
}

static struct error *add_block(struct walk *walk, const struct extent *extent, address block,
                               uint64_t size)
{
    if (is_cached(walk, block))
        return NULL;
    count_as_used(arena_of(walk, extent), extent->descriptor.is_slab ? size : large_size(size));
    return malloc_heap_add_block(walk->heap, (struct range){block, block + size});
}

static struct error *add_slab_blocks(struct walk *walk, const struct extent *extent, uint64_t size)
{
    size_t count = size_of(extent) / size;
    for (size_t i = 0; i < count; i++)
        if (!(extent->descriptor.free_bits[i / 64] >> i % 64 & 1))
            TRY(add_block(walk, extent, extent->range.start + i * size, size));
    return NULL;
}

static bool is_valid_slab(const struct extent *extent, uint64_t size)
{
    uint64_t count = size_of(extent) / size;
    if (size >= SMALLEST_LARGE_SIZE || count == 0 || count > MOST_SLAB_BLOCKS)
        return false;
    int free_count = 0;
    for (size_t i = 0; i * 64 < count; i++)
        free_count += __builtin_popcountll(extent->descriptor.free_bits[i]);
    return free_count == extent->descriptor.free_count;
}

/* The extent has up to a page more than its block, for the random offset. */
static bool is_valid_large(const struct extent *extent, uint64_t size)
{
    uint64_t room = large_size(size);
    return room <= extent->range.end - extent->descriptor.block && size_of(extent) - room <= PAGE;
}

static void add_area(struct walk *walk, const struct extent *extent)
{
    GArray *areas = walk->heap->areas;
    struct malloc_area *last =
        areas->len ? &g_array_index(areas, struct malloc_area, areas->len - 1) : NULL;
    if (last && last->arena == extent->arena && last->range.end == extent->range.start)
        last->range.end = extent->range.end;
    else
        g_array_append_val(areas, ((struct malloc_area){extent->range, extent->arena}));
}

static struct error *add_active_extent(struct walk *walk, const struct extent *extent)
{
    const struct descriptor *descriptor = &extent->descriptor;
    uint64_t size = class_size(descriptor->size_class);
    if (!(descriptor->is_slab ? is_valid_slab(extent, size) : is_valid_large(extent, size))) {
        walk->rejected_size += size_of(extent);
        return NULL;
    }
    walk->active_size += size_of(extent);
    arena_of(walk, extent)->free_size += size_of(extent);
    /* The arrays of a thread cache are full of stale pointers, which must not own anything. */
    if (!descriptor->is_slab &&
        g_hash_table_contains(walk->arenas->cache_arrays, GSIZE_TO_POINTER(descriptor->block))) {
        count_as_used(arena_of(walk, extent), size);
        g_array_append_val(walk->heap->metadata, extent->range);
        return NULL;
    }
    add_area(walk, extent);
    return descriptor->is_slab ? add_slab_blocks(walk, extent, size)
                               : add_block(walk, extent, descriptor->block, size);
}

static struct error *add_extent(struct walk *walk, struct extent *extent)
{
    const struct descriptor *descriptor = &extent->descriptor;
    if (!walk->arenas->by_number[descriptor->arena] || descriptor->state > LAST_STATE) {
        walk->rejected_size += size_of(extent);
        return NULL;
    }
    extent->arena = walk->arena_indexes[descriptor->arena];
    walk->uses_hpa |= descriptor->is_from_hpa;
    /* An active extent has no size class while a thread allocates, frees or purges it. */
    if (descriptor->state == STATE_ACTIVE && descriptor->size_class < SIZE_CLASSES)
        return add_active_extent(walk, extent);
    if (descriptor->state == STATE_RETAINED)
        walk->heap->retained_size += (int64_t)size_of(extent);
    else
        arena_of(walk, extent)->free_size += size_of(extent);
    add_area(walk, extent);
    return NULL;
}

static address descriptor_of_page(struct walk *walk, address page)
{
    uint64_t number = page / PAGE;
    address leaf =
        target_peek_word(walk->target, walk->arenas->tree_root + number / NODE_ENTRIES * WORD);
    return leaf ? target_peek_word(walk->target, leaf + number % NODE_ENTRIES * WORD) &
                      DESCRIPTOR_MASK
                : 0;
}

/* Fails unless the descriptor starts at this page, and its last page maps back to it. */
static bool read_extent(struct walk *walk, address page, address descriptor, struct extent *extent)
{
    if (!range_find(walk->arenas->metadata, descriptor) ||
        !target_peek(walk->target, descriptor, &extent->descriptor, sizeof extent->descriptor))
        return false;
    extent->range = (struct range){page, page + extent->descriptor.size / PAGE * PAGE};
    return extent->descriptor.block / PAGE == page / PAGE && extent->range.end > page &&
           target_mapping_at(walk->target, page) &&
           target_mapping_at(walk->target, extent->range.end - 1) &&
           descriptor_of_page(walk, extent->range.end - PAGE) == descriptor;
}

static struct error *walk_leaf(struct walk *walk, address first_page, const unaligned_word *entries)
{
    for (size_t i = 0; i < NODE_ENTRIES; i++) {
        address page = first_page + i * PAGE;
        address descriptor = entries[i] & DESCRIPTOR_MASK;
        if (!descriptor || page < walk->position)
            continue;
        struct extent extent;
        if (read_extent(walk, page, descriptor, &extent)) {
            walk->position = extent.range.end;
            TRY(add_extent(walk, &extent));
        } else {
            walk->bad_entries++;
        }
    }
    return NULL;
}

static const unaligned_word *view_node(struct walk *walk, address node)
{
    const void *entries = NULL;
    return succeeded(target_view(walk->target, node, NODE_SIZE, &entries)) ? entries : NULL;
}

static struct error *walk_tree(struct walk *walk)
{
    const unaligned_word *root = view_node(walk, walk->arenas->tree_root);
    /* Leaves are metadata, which bounds their number even if a damaged root repeats one. */
    uint64_t most_leaves = range_total(walk->arenas->metadata) / NODE_SIZE;
    for (size_t i = 0, leaves = 0; root && i < NODE_ENTRIES; i++) {
        if (!root[i])
            continue;
        bool is_plausible = range_find(walk->arenas->metadata, root[i]) && leaves++ < most_leaves;
        const unaligned_word *leaf = is_plausible ? view_node(walk, root[i]) : NULL;
        if (leaf)
            TRY(walk_leaf(walk, i * NODE_ENTRIES * PAGE, leaf));
        else
            walk->arenas->is_damaged = true;
    }
    return NULL;
}

/* The arenas count their active pages themselves, which shows what the walk has missed. */
static bool is_complete(const struct walk *walk)
{
    uint64_t expected = walk->arenas->active_size;
    uint64_t difference = MAX(expected, walk->active_size) - MIN(expected, walk->active_size);
    uint64_t tolerated = MAX(TOLERATED_SIZE, walk->active_size / 100 * TOLERATED_PERCENT);
    return !walk->arenas->is_damaged && walk->bad_entries <= TOLERATED_ENTRIES &&
           MAX(difference, walk->rejected_size) <= tolerated;
}

static void forget_results(struct malloc_heap *heap)
{
    heap->retained_size = -1;
    heap->block_count = 0;
    g_array_set_size(heap->arenas, 0);
    g_array_set_size(heap->areas, 0);
    g_array_set_size(heap->metadata, 0);
}

static void finish(const struct walk *walk)
{
    struct malloc_heap *heap = walk->heap;
    if (!is_complete(walk))
        heap->warning = error_new("jemalloc's tables are damaged or missing in part, so the "
                                  "figures for malloc are incomplete.");
    heap->is_read = !walk->uses_hpa && walk->active_size > walk->arenas->active_size / 2;
    if (!heap->is_read) {
        forget_results(heap);
        return;
    }
    for (size_t i = 0; i < heap->arenas->len; i++) {
        heap->used_size += g_array_index(heap->arenas, struct malloc_arena, i).used_size;
        heap->free_size += g_array_index(heap->arenas, struct malloc_arena, i).free_size;
    }
    g_array_append_vals(heap->metadata, walk->arenas->metadata->data, walk->arenas->metadata->len);
    range_sort(heap->metadata);
}

struct error *jemalloc_read(struct target *target, address malloc_function,
                            struct malloc_heap *heap)
{
    CLEANUP(jemalloc_arenas) struct jemalloc_arenas *arenas = NULL;
    TRY(jemalloc_arenas_find(target, malloc_function, &arenas));
    if (!arenas->tree_root)
        return NULL;
    struct walk walk = {.target = target, .heap = heap, .arenas = arenas};
    int count = 0;
    for (size_t i = 0; i < JEMALLOC_ARENA_LIMIT; i++)
        if (arenas->by_number[i])
            walk.arena_indexes[i] = count++;
    g_array_set_size(heap->arenas, (guint)count);
    heap->retained_size = 0;
    TRY(walk_tree(&walk));
    finish(&walk);
    return NULL;
}
