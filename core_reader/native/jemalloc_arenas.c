#include "core_reader/native/jemalloc_arenas.h"

#include "core_reader/base/scratch.h"
#include "core_reader/base/word.h"

/* Offsets in jemalloc's structures. */
enum {
    ARENA_CACHES = 10392,       /* arena_t: tcache_ql */
    ARENA_ACTIVE_PAGES = 10656, /* pa_shard.nactive */
    ARENA_TREE = 78912,         /* pa_shard.emap */
    ARENA_NUMBER = 78928,       /* ind */
    ARENA_BASE = 78936,         /* base, which allocates the arena's metadata */
    BASE_NUMBER = 0,            /* base_t: ehooks.ind */
    BASE_BLOCKS = 160,
    BLOCK_SIZE = 0, /* base_block_t */
    BLOCK_NEXT = 8,
    TREE_BASE = 0, /* rtree_t */
    TREE_ROOT = 120,
    CACHE_NEXT = 0, /* tcache_slow_t */
    CACHE_ARENA = 40,
    CACHE_ARRAYS = 160, /* dyn_alloc */
    CACHE_FAST = 168,   /* tcache */
    FAST_SLOW = 0,      /* tcache_t */
    FAST_BINS = 8,
};

enum { ARENA_ALIGNMENT = 64, CACHE_BINS = 73 };

/* Bounds for damaged memory. The blocks of a base grow geometrically, so there are few. */
enum { MOST_BASE_BLOCKS = 256, MOST_CACHED_BLOCKS = 1 << 24 };

/* cache_bin_t: a stack of free blocks that grows downwards. */
struct cache_bin {
    address top;
    uint64_t requests;
    uint16_t low_water, full, empty; /* the low 16 bits of addresses in the stack */
};

static uint32_t peek_number(struct target *target, address at)
{
    uint32_t number = 0;
    return target_peek(target, at, &number, sizeof number) ? number : UINT32_MAX;
}

/* An arena points to the tree in jemalloc's static data, and has the same number as its base. */
static void try_arena(struct target *target, struct range data, address arena,
                      struct jemalloc_arenas *arenas)
{
    if (!arena || arena % ARENA_ALIGNMENT ||
        !range_holds(data, target_peek_word(target, arena + ARENA_TREE)))
        return;
    uint32_t number = peek_number(target, arena + ARENA_NUMBER);
    address base = target_peek_word(target, arena + ARENA_BASE);
    if (number >= JEMALLOC_ARENA_LIMIT || peek_number(target, base + BASE_NUMBER) != number)
        return;
    address tree = target_peek_word(target, arena + ARENA_TREE);
    address first_base = target_peek_word(target, tree + TREE_BASE);
    if (peek_number(target, first_base + BASE_NUMBER) != 0 || (number == 0) != (base == first_base))
        return;
    arenas->by_number[number] = arena;
    if (number == 0)
        arenas->tree_root = tree + TREE_ROOT;
}

/* A stripped jemalloc has no symbol for its table of arenas, so every static word is tried. */
static void scan_static_data(struct target *target, struct range data,
                             struct jemalloc_arenas *arenas)
{
    address words[JEMALLOC_PAGE / WORD];
    for (address page = data.start & -(address)JEMALLOC_PAGE; page < data.end; page += sizeof words)
        if (target_peek(target, page, words, sizeof words))
            for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
                try_arena(target, data, words[i], arenas);
}

static bool add_base_blocks(struct target *target, address arena, GArray *metadata)
{
    address base = target_peek_word(target, arena + ARENA_BASE);
    address block = target_peek_word(target, base + BASE_BLOCKS);
    bool holds_arena = false;
    for (size_t count = 0; block; count++) {
        struct range range = {block, block + target_peek_word(target, block + BLOCK_SIZE)};
        if (count == MOST_BASE_BLOCKS || (range.start | range.end) % JEMALLOC_PAGE ||
            range.end <= range.start || !target_has_word(target, range.end - WORD))
            return false;
        g_array_append_val(metadata, range);
        holds_arena |= range_holds(range, arena);
        block = target_peek_word(target, block + BLOCK_NEXT);
    }
    return holds_arena;
}

static bool sort_without_overlaps(GArray *ranges)
{
    range_sort(ranges);
    const struct range *sorted = (const struct range *)ranges->data;
    for (size_t i = 1; i < ranges->len; i++)
        if (sorted[i].start < sorted[i - 1].end)
            return false;
    return true;
}

static struct error *add_cached_blocks(struct target *target, address fast,
                                       struct jemalloc_arenas *arenas)
{
    for (size_t i = 0; i < CACHE_BINS; i++) {
        struct cache_bin bin;
        if (!target_peek(target, fast + FAST_BINS + i * sizeof bin, &bin, sizeof bin) || !bin.top)
            break; /* the bins of larger sizes are not in use */
        size_t size = (uint16_t)(bin.empty - bin.top);
        size_t count = arenas->cached_count + size / WORD;
        if (size % WORD || size > (uint16_t)(bin.empty - bin.full) || count > MOST_CACHED_BLOCKS) {
            arenas->is_damaged = true;
            break;
        }
        TRY(SCRATCH_FIT(arenas->cached, count));
        if (size && target_peek(target, bin.top, arenas->cached + arenas->cached_count, size))
            arenas->cached_count = count;
        else if (size)
            arenas->is_damaged = true;
    }
    return NULL;
}

static struct error *add_caches(struct target *target, address arena,
                                struct jemalloc_arenas *arenas)
{
    /* The list is a ring. While a thread joins or leaves, it may not lead back to its start. */
    for (address cache = target_peek_word(target, arena + ARENA_CACHES); cache;
         cache = target_peek_word(target, cache + CACHE_NEXT)) {
        address fast = target_peek_word(target, cache + CACHE_FAST);
        if (target_peek_word(target, fast + FAST_SLOW) != cache ||
            target_peek_word(target, cache + CACHE_ARENA) != arena) {
            arenas->is_damaged = true;
            break;
        }
        address arrays = target_peek_word(target, cache + CACHE_ARRAYS);
        if (!g_hash_table_add(arenas->cache_arrays, GSIZE_TO_POINTER(arrays)))
            break;
        TRY(add_cached_blocks(target, fast, arenas));
    }
    return NULL;
}

static int compare_addresses(const void *one, const void *other)
{
    address a = *(const address *)one;
    address b = *(const address *)other;
    return (a > b) - (a < b);
}

struct error *jemalloc_arenas_find(struct target *target, address inside,
                                   struct jemalloc_arenas **arenas)
{
    CLEANUP(jemalloc_arenas) struct jemalloc_arenas *found = g_new0(struct jemalloc_arenas, 1);
    found->metadata = g_array_new(false, false, sizeof(struct range));
    found->cache_arrays = g_hash_table_new(NULL, NULL);
    struct data_segment data;
    /* An arena contains many mutexes, so its layout holds only for one size of them. */
    if (!target_arch(target)->growth.mutex && target_data_segment(target, inside, &data))
        scan_static_data(target, data.range, found);
    for (size_t i = 0; found->tree_root && i < JEMALLOC_ARENA_LIMIT; i++) {
        address arena = found->by_number[i];
        if (!arena)
            continue;
        found->active_size += target_peek_word(target, arena + ARENA_ACTIVE_PAGES) * JEMALLOC_PAGE;
        found->is_damaged |= !add_base_blocks(target, arena, found->metadata);
        TRY(add_caches(target, arena, found));
    }
    if (!sort_without_overlaps(found->metadata))
        found->tree_root = 0;
    if (found->cached_count)
        qsort(found->cached, found->cached_count, sizeof *found->cached, compare_addresses);
    *arenas = g_steal_pointer(&found);
    return NULL;
}

void jemalloc_arenas_destroy(struct jemalloc_arenas *arenas)
{
    g_array_unref(arenas->metadata);
    g_hash_table_unref(arenas->cache_arrays);
    scratch_clear(&arenas->cached);
    g_free(arenas);
}
