#include "core_reader/ocaml/regions.h"

#include "core_reader/ocaml/variables.h"

/* Offsets in heap_chunk_head, which precedes each chunk. */
enum { CHUNK_SIZE = 16, CHUNK_NEXT = 24 };

enum { POOL_WORDS = 4096, POOL_HEADER_WORDS = 4 };

/* How many arrays of pool lists, and how many lists of large blocks, a caml_heap_state has. */
enum { HEAP_POOL_KINDS = 4, HEAP_LARGE_KINDS = 2 };

static struct error *add_region(GArray *regions, enum region_kind kind, address start,
                                uint64_t words, uint64_t slot)
{
    if (start % WORD || start >= ADDRESS_SPACE_END || words >= ADDRESS_SPACE_END / WORD)
        return error_new("the part of the heap at %#" PRIx64 " cannot have %" PRIu64 " words.",
                         start, words);
    struct region region = {{start, start + words * WORD}, kind, slot};
    g_array_append_val(regions, region);
    return NULL;
}

static struct error *find_chunks(const struct mutators *mutators, GArray *regions)
{
    struct target *target = mutators->ocaml->target;
    struct cycle_guard guard = {0};
    address chunk;
    TRY(ocaml_global(target, "caml_heap_start", &chunk));
    while (chunk) {
        address head = chunk - mutators->ocaml->version->chunk_header_size;
        uint64_t size;
        TRY(guard_step(&guard, chunk));
        TRY(target_read_word(target, head + CHUNK_SIZE, &size));
        TRY(add_region(regions, REGION_CHUNK, chunk, size / WORD, 0));
        TRY(target_read_word(target, head + CHUNK_NEXT, &chunk));
    }
    return NULL;
}

struct error *chunks_check_size(const struct mutators *mutators)
{
    g_autoptr(GArray) chunks = g_array_new(false, false, sizeof(struct region));
    TRY(find_chunks(mutators, chunks));
    uint64_t found = 0;
    for (size_t i = 0; i < chunks->len; i++)
        found += region_words(&g_array_index(chunks, struct region, i));
    uint64_t expected = state_word(domain_at(mutators, 0), STATE4_HEAP_WORDS);
    if (found != expected)
        return error_new("it has %" PRIu64 " words where the runtime counts %" PRIu64 ".", found,
                         expected);
    return NULL;
}

static struct error *find_pools(const struct ocaml *ocaml, address pool, size_t size_class,
                                GArray *regions)
{
    struct target *target = ocaml->target;
    const uint8_t *slot_words = ocaml->version->slot_words;
    for (struct cycle_guard guard = {0}; pool;) {
        uint64_t header[POOL_HEADER_WORDS];
        TRY(guard_step(&guard, pool));
        TRY(target_read(target, pool, header, sizeof header));
        if ((uint8_t)header[POOL_SIZE_CLASS / WORD] != size_class)
            return error_new("the pool at %#" PRIx64 " is in the list of another size.", pool);
        uint64_t slot = slot_words[size_class];
        uint64_t words = (POOL_WORDS - POOL_HEADER_WORDS) / slot * slot;
        uint64_t first =
            ocaml->version->slots_end_with_pool ? POOL_WORDS - words : POOL_HEADER_WORDS;
        TRY(add_region(regions, REGION_SLOTS, pool + first * WORD, words, slot));
        g_array_index(regions, struct region, regions->len - 1).min_words =
            size_class ? slot_words[size_class - 1] + 1U : 1;
        pool = header[POOL_NEXT / WORD];
    }
    return NULL;
}

static struct error *find_large_blocks(struct target *target, address large, GArray *regions)
{
    for (struct cycle_guard guard = {0}; large;) {
        uint64_t header;
        TRY(guard_step(&guard, large));
        TRY(target_read_word(target, large + LARGE_HEADER_SIZE, &header));
        uint64_t words = header_fields(header) + 1;
        TRY(add_region(regions, REGION_SLOTS, large + LARGE_HEADER_SIZE, words, words));
        TRY(target_read_word(target, large + LARGE_NEXT, &large));
    }
    return NULL;
}

static struct error *find_in_lists(const struct ocaml *ocaml, address pools, size_t pool_kinds,
                                   address large, size_t large_kinds, GArray *regions)
{
    struct target *target = ocaml->target;
    address first;
    for (size_t i = 0; i < pool_kinds * SIZE_CLASSES; i++) {
        TRY(target_read_word(target, pools + i * WORD, &first));
        TRY(find_pools(ocaml, first, i % SIZE_CLASSES, regions));
    }
    for (size_t i = 0; i < large_kinds; i++) {
        TRY(target_read_word(target, large + i * WORD, &first));
        TRY(find_large_blocks(target, first, regions));
    }
    return NULL;
}

static struct error *find_shared_heap(const struct mutators *mutators, GArray *regions)
{
    for (size_t i = 0; i < mutators->domains->len; i++) {
        address heap = STATE_FIELD(domain_at(mutators, i), shared_heap);
        TRY(find_in_lists(mutators->ocaml, heap + SHARED_HEAP_POOLS, HEAP_POOL_KINDS,
                          heap + SHARED_HEAP_LARGE, HEAP_LARGE_KINDS, regions));
    }
    address orphans;
    TRY(ocaml_find_static(mutators->ocaml, POOL_FREELIST, &orphans));
    return find_in_lists(mutators->ocaml, orphans + ORPHAN_POOLS, ORPHAN_POOL_KINDS,
                         orphans + ORPHAN_LARGE, 1, regions);
}

struct error *spare_pools_find(const struct ocaml *ocaml, GArray *ranges)
{
    address pool;
    TRY(ocaml_find_static(ocaml, POOL_FREELIST, &pool));
    TRY(target_read_word(ocaml->target, pool + SPARE_POOLS, &pool));
    for (struct cycle_guard guard = {0}; pool;) {
        TRY(guard_step(&guard, pool));
        range_append(ranges, (struct range){pool, pool + (address)POOL_WORDS * WORD});
        TRY(target_read_word(ocaml->target, pool + POOL_NEXT, &pool));
    }
    return NULL;
}

struct error *regions_find(const struct mutators *mutators, GArray *regions)
{
    for (size_t i = 0; i < mutators->domains->len; i++) {
        const struct domain *domain = domain_at(mutators, i);
        address start = MAX(domain->young_ptr, STATE_FIELD(domain, young_start));
        TRY(add_region(regions, REGION_YOUNG, start,
                       (STATE_FIELD(domain, young_end) - start) / WORD, 0));
    }
    return mutators->ocaml->version->has_domains ? find_shared_heap(mutators, regions)
                                                 : find_chunks(mutators, regions);
}

struct error *region_view(struct target *target, struct region *region)
{
    return target_view(target, region->range.start, region_words(region) * WORD,
                       (const void **)&region->words);
}

static struct error *add_stats(struct target *target, address at, struct heap_stats *sum)
{
    uint64_t counts[sizeof *sum / WORD];
    TRY(target_read(target, at, counts, sizeof counts));
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        ((uint64_t *)sum)[i] += counts[i];
    return NULL;
}

struct error *shared_heap_stats(const struct mutators *mutators, struct heap_stats *sum)
{
    struct target *target = mutators->ocaml->target;
    *sum = (struct heap_stats){0};
    for (size_t i = 0; i < mutators->domains->len; i++)
        TRY(add_stats(target, STATE_FIELD(domain_at(mutators, i), shared_heap) + SHARED_HEAP_STATS,
                      sum));
    address orphans;
    TRY(ocaml_find_static(mutators->ocaml, POOL_FREELIST, &orphans));
    return add_stats(target, orphans + ORPHAN_STATS, sum);
}
