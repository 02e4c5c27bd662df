/* Finds the memory that glibc's malloc has taken from the system. */
#include "core_reader/native/glibc.h"

/* A heap is aligned to 64 MiB, or to four huge pages if malloc is told to use those. */
enum { LEAST_HEAP_ALIGNMENT = 8 << 20 };

/* The start of struct heap_info, which glibc 2.35 made longer. */
struct heap_info {
    uint64_t arena, previous, size, accessible_size;
};
enum { LONGEST_HEAP_INFO = 48 };

/* From glibc 2.43, this flag is in the first word of a chunk that lies in huge pages. */
enum { MMAP_HP = 1 };

/* Cuts a range short where anonymous memory ends. A thread may have been stopped after it gave
 * memory back to the system, and before it updated the size. */
static struct range mapped_part(struct target *target, address start, uint64_t size)
{
    address end = start;
    while (end - start < size) {
        const struct mapping *mapping = target_mapping_at(target, end);
        if (!mapping || (mapping->path && !mapping_is_huge_pages(mapping)))
            return (struct range){start, end};
        end = mapping->end;
    }
    return (struct range){start, start + size};
}

/* ---- Arenas ---- */

static void add_main_region(struct glibc *glibc)
{
    const struct glibc_arena *arena = glibc_arena(glibc, MAIN_ARENA);
    if (arena->system_size == 0)
        return;
    if (!arena->is_contiguous) {
        error_keep_first(
            &glibc->heap->warning,
            error_new("malloc's main arena is in several pieces, because brk failed or "
                      "huge pages are in use. malloc's figures leave that arena out."));
        return;
    }
    /* The size includes what others took with sbrk between malloc's own calls. */
    uint64_t top_size = target_peek_word(glibc->target, arena->top + CHUNK_SIZE_FIELD);
    address start = glibc->has_parameters
                        ? glibc->sbrk_base
                        : arena->top + (top_size & ~(uint64_t)CHUNK_FLAGS) - arena->system_size;
    struct glibc_region region = {mapped_part(glibc->target, start, arena->system_size), MAIN_ARENA,
                                  align_up(start, CHUNK_ALIGNMENT)};
    if (range_holds(region.range, arena->top))
        g_array_append_val(glibc->regions, region);
    else
        glibc->lost_size += arena->system_size;
}

/* `indexes` maps the address of each arena but the main one to its index. */
static bool read_heap(struct glibc *glibc, GHashTable *indexes, address at,
                      struct glibc_region *region)
{
    struct heap_info info;
    if (!target_peek(glibc->target, at, &info, sizeof info))
        return false;
    int index = GPOINTER_TO_INT(g_hash_table_lookup(indexes, GSIZE_TO_POINTER(info.arena)));
    if (!index || info.previous % LEAST_HEAP_ALIGNMENT || info.size % SMALLEST_PAGE ||
        info.size > info.accessible_size)
        return false;
    /* An arena lies in its first heap, right after the header. That tells the header's size. */
    struct range state = glibc_arena(glibc, index)->state;
    uint64_t header_size = state.start % SMALLEST_PAGE;
    address first = state.start == at + header_size ? state.end : at + header_size;
    *region = (struct glibc_region){mapped_part(glibc->target, at, info.size), index,
                                    align_up(first, CHUNK_ALIGNMENT)};
    return header_size <= LONGEST_HEAP_INFO && range_holds(region->range, region->first_chunk);
}

static void count_missing_heaps(struct glibc *glibc)
{
    g_autofree uint64_t *found = g_new0(uint64_t, glibc->arenas->len);
    for (size_t i = 0; i < glibc->regions->len; i++) {
        const struct glibc_region *region = &g_array_index(glibc->regions, struct glibc_region, i);
        found[region->arena] += region->range.end - region->range.start;
    }
    for (int i = MAIN_ARENA + 1; i < (int)glibc->arenas->len; i++) {
        const struct glibc_arena *arena = glibc_arena(glibc, i);
        if (found[i] < arena->system_size && (!arena->may_be_changing || !found[i]))
            glibc->lost_size += arena->system_size - found[i];
    }
}

/* Looks at every address where a heap can start. An arena's own list of heaps starts from its top
 * chunk, which is in unmapped memory while free deletes a heap. */
static void add_heaps(struct glibc *glibc)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    for (int i = MAIN_ARENA + 1; i < (int)glibc->arenas->len; i++)
        g_hash_table_insert(indexes, GSIZE_TO_POINTER(glibc_arena(glibc, i)->state.start),
                            GINT_TO_POINTER(i));
    for (size_t i = 0; i < glibc->resident->len; i++) {
        struct range pages = g_array_index(glibc->resident, struct range, i);
        for (address at = align_up(pages.start, LEAST_HEAP_ALIGNMENT); range_holds(pages, at);
             at += LEAST_HEAP_ALIGNMENT) {
            struct glibc_region region;
            if (read_heap(glibc, indexes, at, &region))
                g_array_append_val(glibc->regions, region);
        }
    }
}

/* Only damage makes regions overlap. */
static void sort_and_drop_overlaps(struct glibc *glibc)
{
    range_sort(glibc->regions);
    struct glibc_region *regions = (void *)glibc->regions->data;
    guint kept = 0;
    for (size_t i = 0; i < glibc->regions->len; i++) {
        if (kept && regions[i].range.start < regions[kept - 1].range.end)
            glibc->lost_size += regions[i].range.end - regions[i].range.start;
        else
            regions[kept++] = regions[i];
    }
    g_array_set_size(glibc->regions, kept);
}

/* ---- Chunks that have a mapping of their own ---- */

address glibc_mmapped_block_end(struct target *target, address mapping, uint64_t offset)
{
    uint64_t header[2];
    if (!target_peek(target, mapping + offset, header, sizeof header) ||
        (header[0] & ~(uint64_t)MMAP_HP) != offset || (header[1] & CHUNK_FLAGS) != IS_MMAPPED)
        return 0;
    uint64_t size = header[1] - IS_MMAPPED;
    address end = mapping + offset + size;
    if (size < SMALLEST_CHUNK || end < mapping + offset)
        return 0;
    if (end % SMALLEST_PAGE == 0)
        return end;
    /* From glibc 2.43, the size leaves room for a header at the end, as in an arena. */
    return (end + CHUNK_HEADER) % SMALLEST_PAGE == 0 ? end + CHUNK_SIZE_FIELD : 0;
}

/* memalign writes a second header before the aligned block, and leaves the first as it is. */
static void find_aligned_chunk(struct target *target, struct glibc_region *region)
{
    address start = region->range.start;
    for (uint64_t alignment = SMALLEST_CHUNK; alignment && alignment < region->block_end - start;
         alignment *= 2) {
        uint64_t offset = align_up(start + CHUNK_HEADER, alignment) - CHUNK_HEADER - start;
        address end = glibc_mmapped_block_end(target, start, offset);
        if (!end && offset < SMALLEST_CHUNK) { /* before glibc 2.43, a whole chunk is skipped */
            offset += alignment;
            end = glibc_mmapped_block_end(target, start, offset);
        }
        if (end) {
            region->first_chunk = start + offset;
            region->block_end = end;
            return;
        }
    }
}

/* Returns the size that the chunk's header claims for the mapping, or 0 if there is no chunk. */
static uint64_t read_mmapped_chunk(struct glibc *glibc, address at, struct glibc_region *region)
{
    *region = (struct glibc_region){
        {at, at}, NO_ARENA, at, glibc_mmapped_block_end(glibc->target, at, 0)};
    if (!region->block_end || range_find(glibc->collected, at))
        return 0;
    find_aligned_chunk(glibc->target, region);
    uint64_t size = align_up(region->block_end, SMALLEST_PAGE) - at;
    region->range = mapped_part(glibc->target, at, size);
    bool is_plausible =
        glibc->has_parameters ? size <= glibc->peak_mmapped_size : region->range.end == at + size;
    region->block_end = MIN(region->block_end, region->range.end);
    return is_plausible && region->first_chunk + CHUNK_HEADER < region->block_end ? size : 0;
}

/* malloc keeps no list of these chunks, so this looks at the start of each page. */
static void add_mmapped_chunks(struct glibc *glibc)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct glibc_region));
    uint64_t claimed = 0;
    address at = 0;
    for (size_t i = 0; i < glibc->resident->len; i++) {
        struct range pages = g_array_index(glibc->resident, struct range, i);
        for (at = MAX(at, pages.start); at < pages.end;) {
            const struct glibc_region *known = range_find(glibc->regions, at);
            struct glibc_region region;
            uint64_t size = known ? 0 : read_mmapped_chunk(glibc, at, &region);
            if (size) {
                g_array_append_val(found, region);
                claimed += size;
                known = &region;
            }
            at = MAX(at + SMALLEST_PAGE, known ? align_up(known->range.end, SMALLEST_PAGE) : 0);
        }
    }
    g_array_append_vals(glibc->regions, found->data, found->len);
    /* In glibc 2.43, each mremap adds 16 bytes too many to the size, so the count decides. */
    if (found->len < glibc->mmapped_count)
        glibc->lost_size += glibc->mmapped_size - MIN(glibc->mmapped_size, claimed);
}

void glibc_find_regions(struct glibc *glibc)
{
    add_main_region(glibc);
    add_heaps(glibc);
    count_missing_heaps(glibc);
    sort_and_drop_overlaps(glibc);
    add_mmapped_chunks(glibc);
    sort_and_drop_overlaps(glibc);
}
