/* Finds the blocks that wait in the fastbins of an arena or in the cache of a thread (tcache).
 * The program has freed them, but their headers still say that they are in use. */
#include "core_reader/base/cycle_guard.h"
#include "core_reader/native/glibc.h"

enum { FASTBINS = 10, SMALL_BINS = 64, MOST_BINS = 76 };

/* Marks a cached block until all lists have been followed. Blocks end at even addresses. */
enum { IS_CACHED = 1 };

/* From glibc 2.32, a link is XORed with its own address, shifted by this ("safe-linking"). */
enum { SAFE_LINKING_SHIFT = 12 };

/* struct tcache_perthread_struct has a number for each bin, and then each bin's first block. */
static const struct tcache_layout {
    size_t bins, number_size;
    bool counts_free_slots; /* and not the blocks in the bin */
} tcache_layouts[] = {
    {SMALL_BINS, sizeof(uint8_t), false},  /* before glibc 2.30 */
    {SMALL_BINS, sizeof(uint16_t), false}, /* before glibc 2.42 */
    {MOST_BINS, sizeof(uint16_t), true},
};

struct list {
    address first;
    size_t bin;
    size_t block_offset; /* from where a link points to the block */
    bool is_mangled;
};

static int compare_with_start(const void *key, const void *element)
{
    const address *at = key;
    const struct range *block = element;
    return (*at > block->start) - (*at < block->start);
}

static uint64_t chunk_size(const struct malloc_heap *heap, const struct range *block)
{
    return block->end - block->start + heap->header_size;
}

/* The unmarked block that starts at an address, if its size belongs in the bin; or NULL. */
static struct range *block_for_bin(const struct malloc_heap *heap, address at, size_t bin)
{
    struct range *block =
        bsearch(&at, heap->blocks, heap->block_count, sizeof *block, compare_with_start);
    if (!block || block->end & IS_CACHED)
        return NULL;
    size_t own_bin = (chunk_size(heap, block) - SMALLEST_CHUNK) / CHUNK_ALIGNMENT;
    return MIN(own_bin, SMALL_BINS) == MIN(bin, SMALL_BINS) ? block : NULL;
}

/* Returns the number of blocks before any damage, or SIZE_MAX if the whole list is intact. */
static size_t follow(const struct glibc *glibc, const struct list *list, bool should_mark)
{
    struct cycle_guard guard = {0};
    for (address link = list->first; link;) {
        address at = link + list->block_offset;
        struct range *block = block_for_bin(glibc->heap, at, list->bin);
        if (!block || !succeeded(guard_step(&guard, at)))
            return guard.steps;
        if (should_mark)
            block->end |= IS_CACHED;
        link =
            target_peek_word(glibc->target, at) ^ (list->is_mangled ? at >> SAFE_LINKING_SHIFT : 0);
    }
    return SIZE_MAX;
}

/* Decodes the links in the way that leads further. */
static void mark_list(const struct glibc *glibc, struct list list)
{
    size_t plain_length = follow(glibc, &list, false);
    list.is_mangled = true;
    list.is_mangled = plain_length != SIZE_MAX && follow(glibc, &list, false) > plain_length;
    follow(glibc, &list, true);
}

static void mark_fastbins(const struct glibc *glibc, const struct glibc_arena *arena)
{
    for (size_t bin = 0; arena->fastbins && bin < FASTBINS; bin++) {
        address first = target_peek_word(glibc->target, arena->fastbins + bin * WORD);
        mark_list(glibc, (struct list){first, bin, CHUNK_HEADER});
    }
}

/* Whether the numbers and the first blocks agree on which bins have blocks, and some bin has. */
static bool is_tcache(const struct malloc_heap *heap, const struct tcache_layout *layout,
                      const uint8_t *bytes, const unaligned_word *firsts)
{
    enum { MOST_BINS_IN_CHANGE = 1 };
    uint16_t numbers[MOST_BINS];
    uint16_t when_empty = 0;
    for (size_t bin = 0; bin < layout->bins; bin++) {
        numbers[bin] = layout->number_size == 1 ? bytes[bin] : ((const uint16_t *)bytes)[bin];
        when_empty = layout->counts_free_slots ? MAX(when_empty, numbers[bin]) : 0;
    }
    int filled = 0;
    int odd = 0;
    for (size_t bin = 0; bin < layout->bins && odd <= MOST_BINS_IN_CHANGE; bin++) {
        if (numbers[bin] == when_empty)
            odd += firsts[bin] != 0;
        else if (block_for_bin(heap, firsts[bin], bin))
            filled++;
        else
            odd++;
    }
    return filled && odd <= MOST_BINS_IN_CHANGE;
}

/* A tcache is an ordinary block. Only a thread-local variable without a symbol points to it. */
static void mark_if_tcache(const struct glibc *glibc, struct range block,
                           const struct tcache_layout *layout)
{
    enum { MOST_SLACK = 32 };
    _Alignas(WORD) uint8_t bytes[MOST_BINS * (sizeof(uint16_t) + WORD)];
    size_t size = layout->bins * (layout->number_size + WORD);
    if (block.end - block.start - size > MOST_SLACK || block.end & IS_CACHED ||
        !target_peek(glibc->target, block.start, bytes, size))
        return;
    const unaligned_word *firsts = (const void *)(bytes + layout->bins * layout->number_size);
    if (!is_tcache(glibc->heap, layout, bytes, firsts))
        return;
    for (size_t bin = 0; bin < layout->bins; bin++)
        mark_list(glibc, (struct list){firsts[bin], bin});
}

static void count_as_free(struct malloc_heap *heap, struct range block)
{
    const struct malloc_area *area = range_find(heap->areas, block.start);
    if (area->arena == NO_ARENA) {
        heap->used_size -= area->range.end - area->range.start;
        heap->free_size += area->range.end - area->range.start;
        return;
    }
    struct malloc_arena *arena = &g_array_index(heap->arenas, struct malloc_arena, area->arena);
    arena->used_size -= chunk_size(heap, &block);
    arena->free_size += chunk_size(heap, &block);
}

void glibc_free_cached_blocks(struct glibc *glibc)
{
    struct malloc_heap *heap = glibc->heap;
    if (heap->block_count == 0)
        return;
    for (int i = 0; i < (int)glibc->arenas->len; i++)
        mark_fastbins(glibc, glibc_arena(glibc, i));
    for (size_t i = 0; i < heap->block_count; i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(tcache_layouts); j++)
            mark_if_tcache(glibc, heap->blocks[i], &tcache_layouts[j]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < heap->block_count; i++) {
        struct range block = heap->blocks[i];
        if (block.end & IS_CACHED)
            count_as_free(heap, (struct range){block.start, block.end - IS_CACHED});
        else
            heap->blocks[kept++] = block;
    }
    heap->block_count = kept;
}
