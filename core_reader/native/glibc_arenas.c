/* Finds the arenas of glibc's malloc. A stripped libc has no symbol for main_arena or for the
 * parameters in mp_, so both are recognised in static data by their shapes. */
#include "core_reader/native/glibc.h"

/* Offsets in struct malloc_state. The fastbins lie before `top`, and glibc 2.43 removed them. */
enum { ARENA_MUTEX = 0, ARENA_FLAGS = 4, ARENA_FASTBINS = 16, NONCONTIGUOUS = 2 };
enum { TOP_AFTER_FASTBINS = 96, TOP_WITHOUT_FASTBINS = 8 };
static const size_t top_offsets[] = {TOP_AFTER_FASTBINS, TOP_WITHOUT_FASTBINS};

/* The later fields, as offsets from `top`. A bin is the two links of a circular list. */
enum { FIRST_BIN = 16, BIN_SIZE = 16, LAST_BIN = 2032 };
enum { NEXT_ARENA = 2064, SYSTEM_MEM = 2088, ARENA_END = 2104 };

enum { ADDRESS_BITS = 47 };

/* The end of struct malloc_par, which is the same in all versions. */
struct parameters {
    uint64_t mmapped_mem, max_mmapped_mem, sbrk_base, tcache_bins, tcache_max_bytes, tcache_count;
};

/* How far n_mmaps lies before those fields in glibc 2.43. */
enum { N_MMAPS_DISTANCE = 20 };

/* The links of an empty bin point to where the bin would start if it were a chunk. */
static int count_links_to_self(struct target *target, address bin)
{
    return (target_peek_word(target, bin) == bin - CHUNK_HEADER) +
           (target_peek_word(target, bin + WORD) == bin - CHUNK_HEADER);
}

static bool is_arena(struct target *target, address arena, size_t top_offset)
{
    enum { MOST_BINS_IN_CHANGE = 2 };
    address top = arena + top_offset;
    /* No size belongs in the last bin. */
    if (count_links_to_self(target, top + LAST_BIN) != 2 || !target_peek_word(target, top) ||
        target_peek_word(target, top + SYSTEM_MEM) >> ADDRESS_BITS)
        return false;
    int odd_bins = 0;
    for (address bin = top + FIRST_BIN; bin < top + LAST_BIN; bin += BIN_SIZE)
        odd_bins += count_links_to_self(target, bin) == 1 || !target_peek_word(target, bin);
    return odd_bins <= MOST_BINS_IN_CHANGE;
}

static address next_arena(struct target *target, address arena, size_t top_offset)
{
    return target_peek_word(target, arena + top_offset + NEXT_ARENA);
}

static void add_arena(struct glibc *glibc, address at, size_t top_offset)
{
    struct target *target = glibc->target;
    /* malloc takes no lock in a process that has only ever had one thread. */
    bool is_lock_free = !target_info(target)->is_core && target_threads(target)->len == 1;
    struct glibc_arena arena = {
        .state = {at, at + top_offset + ARENA_END},
        .fastbins = top_offset == TOP_AFTER_FASTBINS ? at + ARENA_FASTBINS : 0,
        .top = target_peek_word(target, at + top_offset),
        .system_size = target_peek_word(target, at + top_offset + SYSTEM_MEM),
        .may_be_changing = is_lock_free || (uint32_t)target_peek_word(target, at + ARENA_MUTEX),
        .is_contiguous = !(target_peek_word(target, at + ARENA_FLAGS) & NONCONTIGUOUS),
    };
    g_array_append_val(glibc->arenas, arena);
}

static void add_ring_of_arenas(struct glibc *glibc, address main_arena, size_t top_offset)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    address at = main_arena;
    while (g_hash_table_add(seen, GSIZE_TO_POINTER(at)) &&
           is_arena(glibc->target, at, top_offset)) {
        add_arena(glibc, at, top_offset);
        at = next_arena(glibc->target, at, top_offset);
    }
    if (at != main_arena)
        error_keep_first(&glibc->heap->warning,
                         error_new("malloc's list of arenas is damaged, so malloc's figures may "
                                   "leave some arenas out."));
}

static bool try_main_arena(struct glibc *glibc, address top)
{
    for (size_t i = 0; i < G_N_ELEMENTS(top_offsets); i++) {
        address arena = top - top_offsets[i];
        address next = next_arena(glibc->target, arena, top_offsets[i]);
        /* Every other arena lies near the start of a heap, which is an anonymous mapping. */
        const struct mapping *mapping = target_mapping_at(glibc->target, next);
        bool is_in_heap = mapping && (!mapping->path || mapping_is_huge_pages(mapping));
        if ((next == arena || is_in_heap) && is_arena(glibc->target, next, top_offsets[i]) &&
            is_arena(glibc->target, arena, top_offsets[i])) {
            add_ring_of_arenas(glibc, arena, top_offsets[i]);
            return true;
        }
    }
    return false;
}

/* Until the first call of malloc, main_arena has no bins, and is its own successor. */
static bool is_link_of_unused_arena(struct target *target, address at, uint64_t word)
{
    address top = at - NEXT_ARENA;
    return (word == top - TOP_AFTER_FASTBINS || word == top - TOP_WITHOUT_FASTBINS) &&
           !target_peek_word(target, top + SYSTEM_MEM);
}

static bool search_data(struct glibc *glibc, struct range data, bool *has_unused_arena)
{
    const void *bytes = NULL;
    if (!succeeded(target_view(glibc->target, data.start, data.end - data.start, &bytes)))
        return false;
    const unaligned_word *word = bytes;
    for (address at = data.start; at + WORD <= data.end; at += WORD, word++) {
        if (*word == at - CHUNK_HEADER && try_main_arena(glibc, at - LAST_BIN))
            return true;
        *has_unused_arena |= is_link_of_unused_arena(glibc->target, at, *word);
    }
    return false;
}

/* Searches the pages of files that the program has written to. That needs none of the files. */
static bool search_written_files(struct glibc *glibc, bool *has_unused_arena)
{
    const GArray *mappings = target_mappings(glibc->target);
    const struct range *pages = (const void *)glibc->resident->data;
    size_t first = 0;
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!mapping->path || mapping->is_guard || mapping_is_huge_pages(mapping))
            continue;
        while (first < glibc->resident->len && pages[first].end <= mapping->start)
            first++;
        for (size_t j = first; j < glibc->resident->len && pages[j].start < mapping->end; j++) {
            struct range data = {MAX(pages[j].start, mapping->start),
                                 MIN(pages[j].end, mapping->end)};
            if (search_data(glibc, data, has_unused_arena))
                return true;
        }
    }
    return false;
}

static bool try_parameters(struct glibc *glibc, address at)
{
    enum { SMALL_TCACHE_BINS = 64 };
    struct parameters found;
    if (!target_peek(glibc->target, at, &found, sizeof found))
        return false;
    uint64_t bins = MIN(found.tcache_max_bytes / CHUNK_ALIGNMENT, SMALL_TCACHE_BINS);
    const struct glibc_arena *arena = glibc_arena(glibc, MAIN_ARENA);
    bool has_memory = arena->system_size != 0;
    bool fits_arena = arena->is_contiguous
                          ? arena->top - found.sbrk_base < arena->system_size
                          : bins && target_mapping_at(glibc->target, found.sbrk_base);
    if (!found.tcache_bins || found.tcache_bins < bins || found.tcache_bins > bins + 1 ||
        found.tcache_count > UINT16_MAX ||
        (found.mmapped_mem | found.max_mmapped_mem) % CHUNK_ALIGNMENT ||
        (has_memory ? !fits_arena : found.sbrk_base || bins != SMALL_TCACHE_BINS))
        return false;
    glibc->has_parameters = true;
    glibc->sbrk_base = found.sbrk_base;
    glibc->mmapped_size = found.mmapped_mem;
    glibc->mmapped_count = arena->fastbins
                               ? UINT32_MAX
                               : (uint32_t)target_peek_word(glibc->target, at - N_MMAPS_DISTANCE);
    glibc->peak_mmapped_size = MAX(found.mmapped_mem, found.max_mmapped_mem);
    return true;
}

/* mp_ is in the same source file as main_arena, so the linker puts it nearby. */
static void find_parameters(struct glibc *glibc)
{
    enum { FARTHEST = 8192 };
    struct range arena = glibc_arena(glibc, MAIN_ARENA)->state;
    for (size_t distance = 0; distance < FARTHEST; distance += WORD) {
        if (try_parameters(glibc, arena.start - distance) ||
            try_parameters(glibc, arena.end + distance))
            return;
    }
}

/* fcntl64 was added in glibc 2.28. */
static bool has_supported_glibc(struct target *target)
{
    struct symbol symbol;
    return target_symbol(target, "gnu_get_libc_version", &symbol) &&
           target_symbol(target, "fcntl64", &symbol);
}

void glibc_find_arenas(struct glibc *glibc)
{
    bool has_unused_arena = false;
    if (search_written_files(glibc, &has_unused_arena))
        find_parameters(glibc);
    else if (!has_unused_arena && has_supported_glibc(glibc->target))
        error_keep_first(&glibc->heap->warning,
                         error_new("malloc's main arena is damaged or missing, or its layout is "
                                   "newer than glibc 2.43. malloc's memory was not read."));
}
