/* Counts the allocated blocks by type, as Gc.stat counts the live ones: reachable or not, but
 * without those that the collector has found dead. */
#include "core_reader/ocaml/parts.h"

#include "core_reader/ocaml/blocks.h"
#include "core_reader/ocaml/types.h"

struct census {
    struct types *types;
    GArray *rows[2]; /* major and minor: of struct census_row, by type */
    bool is_young;
    uint64_t major_blocks; /* dead ones too */
};

static void count_block(void *context, const struct block *block)
{
    struct census *census = context;
    census->major_blocks += !census->is_young;
    if (block->is_dead)
        return;
    GArray *rows = census->rows[census->is_young];
    uint32_t type = type_of_block(census->types, block->header, block->fields);
    if (type >= rows->len)
        g_array_set_size(rows, type + 1);
    struct census_row *row = &g_array_index(rows, struct census_row, type);
    row->count++;
    row->size += (header_fields(block->header) + 1) * WORD;
}

static void add_rows(struct census *census, bool is_young, struct snapshot *snapshot)
{
    const GArray *rows = census->rows[is_young];
    for (size_t type = 0; type < rows->len; type++) {
        struct census_row row = g_array_index(rows, struct census_row, type);
        row.space = is_young ? "minor" : "major";
        row.type = type_names(census->types)->pdata[type];
        if (row.count)
            g_array_append_val(snapshot->census, row);
    }
}

/* A pool or chunk that is between two lists, or a layout that is wrong, shows here. */
static struct error *check_against_runtime(const struct world *world, const GArray *regions,
                                           uint64_t blocks)
{
    if (world->ocaml->version->has_domains) {
        struct heap_stats stats;
        TRY(shared_heap_stats(world, &stats));
        uint64_t expected = stats.pool_live_blocks + stats.large_blocks;
        return blocks == expected
                   ? NULL
                   : error_new("it found %" PRIu64 " blocks where the runtime counts %" PRIu64 ".",
                               blocks, expected);
    }
    uint64_t words = 0;
    for (size_t i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        words += region->kind == REGION_CHUNK ? (region->end - region->start) / WORD : 0;
    }
    uint64_t expected = state_word(world->domains->pdata[0], STATE4_HEAP_WORDS);
    return words == expected
               ? NULL
               : error_new("it found %" PRIu64 " words where the runtime counts %" PRIu64 ".",
                           words, expected);
}

/* Goes on past a region that is damaged, and returns the first error. */
static struct error *count_regions(const struct world *world, struct census *census)
{
    CLEANUP(block_walker) struct block_walker *walker = NULL;
    TRY(block_walker_create(world, &walker));
    g_autoptr(GArray) regions = g_array_new(false, false, sizeof(struct region));
    struct error *error = regions_find(world, regions);
    for (size_t i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        census->is_young = region->kind == REGION_YOUNG;
        error_keep_first(&error, blocks_walk(walker, region, count_block, census));
    }
    return error ? error : check_against_runtime(world, regions, census->major_blocks);
}

struct error *read_census(const struct world *world, struct snapshot *snapshot)
{
    if (world->phase == IN_COMPACTION)
        return error_new("there is no census: the heap was being compacted, so its blocks cannot "
                         "be told apart.");
    CLEANUP(types) struct types *types = types_create(world->ocaml);
    g_autoptr(GArray) major = g_array_new(false, true, sizeof(struct census_row));
    g_autoptr(GArray) minor = g_array_new(false, true, sizeof(struct census_row));
    struct census census = {.types = types, .rows = {major, minor}};
    struct error *error = count_regions(world, &census);
    add_rows(&census, false, snapshot);
    add_rows(&census, true, snapshot);
    if (!error && world->lacks_domains)
        error = error_new("a domain was starting or ending.");
    return error_context(error, "the census is incomplete");
}
