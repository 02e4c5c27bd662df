/* Infers the layout of libgc's GC_arrays. The struct ends with the static roots, the table of
 * ranges excluded from them, and the top index. One excluded range is GC_arrays itself, which gives
 * its start. GC_obj_kinds points to the free lists in its middle. */
#include "core_reader/boehm/gc.h"

enum { TOP_INDEX_SIZE = TOP_INDEX_ENTRIES * WORD, FREE_LISTS_SIZE = FREE_LISTS * WORD };

static const struct arrays_layout LAYOUTS[] = {
    {BOEHM_8_0, .requested = 1, .free_bytes = 4, .allocated_before = 7, .allocated = 8, .freed = 11,
     .mark_stack = 15, .mark_stack_limit = 16, .mark_stack_top = 17, .unmapped = 20},
    {BOEHM_8_2, .requested = 1, .free_bytes = 3, .allocated_before = 6, .obtained = 7,
     .allocated = 8, .freed = 11, .mark_stack = 18, .mark_stack_limit = 19, .mark_stack_top = 20,
     .unmapped = 23},
};

/* Returns the address of all_nils, or 0 if `top_index` is not a valid top index. Each entry is a
 * chain of the bottom indices whose keys hash to it, and ends at all_nils, whose key is 0. */
static address all_nils_of(struct target *target, address top_index)
{
    enum { LONGEST_CHAIN = 1024 };
    uint64_t entries[TOP_INDEX_ENTRIES];
    if (!succeeded(target_read(target, top_index, entries, sizeof entries)))
        return 0;
    address all_nils = 0;
    for (size_t i = 0; i < TOP_INDEX_ENTRIES; i++) {
        address index = entries[i];
        for (size_t length = 0; index != all_nils && length < LONGEST_CHAIN; length++) {
            uint64_t key = target_peek_word(target, index + BOTTOM_INDEX_KEY);
            if (!key && !all_nils)
                all_nils = index;
            else if (key && key % TOP_INDEX_ENTRIES == i)
                index = target_peek_word(target, index + BOTTOM_INDEX_NEXT);
            else
                return 0;
        }
        if (!index || index != all_nils)
            return 0;
    }
    return all_nils;
}

/* If `entry` is a used entry of the top index, its key gives the start of the table. */
static address top_index_around(struct target *target, address entry)
{
    uint64_t key = target_peek_word(target, target_peek_word(target, entry) + BOTTOM_INDEX_KEY);
    address start = entry - key % TOP_INDEX_ENTRIES * WORD;
    return key && target_peek_word(target, start) && all_nils_of(target, start) ? start : 0;
}

static address top_index_near(struct target *target, address at)
{
    uint64_t word = target_peek_word(target, at);
    if (!target_mapping_at(target, word))
        return 0;
    address after = at;
    address before = at;
    while (after - at < TOP_INDEX_SIZE && target_peek_word(target, after) == word)
        after += WORD;
    while (at - before < TOP_INDEX_SIZE && target_peek_word(target, before) == word)
        before -= WORD;
    return top_index_around(target, after) ?: top_index_around(target, before);
}

address gc_find_top_index(struct target *target)
{
    struct symbol arrays;
    if (target_symbol(target, "GC_arrays", &arrays))
        return arrays.start + arrays.size - TOP_INDEX_SIZE;
    g_autoptr(GArray) segments = target_writable_segments(target);
    address found = 0;
    for (size_t i = 0; i < segments->len; i++) {
        struct range data = g_array_index(segments, struct range, i);
        for (address at = data.start & -(address)WORD; at < data.end && !found;
             at += TOP_INDEX_SIZE / 2)
            found = top_index_near(target, at);
    }
    return found;
}

static bool find_exclusions(struct gc *gc)
{
    static const size_t capacities[] = {512, 2048, 128}; /* default, LARGE_CONFIG, SMALL_CONFIG */
    for (size_t i = 0; i < G_N_ELEMENTS(capacities) && !gc->arrays.start; i++) {
        address at = gc->top_index - capacities[i] * sizeof(struct range);
        gc->exclusions.start = at;
        for (; at < gc->top_index && target_peek_word(gc->target, at); at += sizeof(struct range)) {
            struct range excluded = {target_peek_word(gc->target, at),
                                     target_peek_word(gc->target, at + WORD)};
            if (range_holds(excluded, gc->top_index) &&
                target_module_path(gc->target, excluded.start) ==
                    target_module_path(gc->target, gc->top_index))
                gc->arrays = (struct range){excluded.start, gc->top_index + TOP_INDEX_SIZE};
        }
        gc->exclusions.end = at;
    }
    /* libgc merges adjacent exclusions, so the symbol is more reliable. */
    struct symbol arrays;
    if (gc->arrays.start && target_symbol(gc->target, "GC_arrays", &arrays))
        gc->arrays.start = arrays.start;
    return gc->arrays.start != 0;
}

/* Returns the index of the word that points to all_nils. Up to two optional words precede it. */
static unsigned find_layout(struct gc *gc)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LAYOUTS); i++) {
        for (unsigned number = LAYOUTS[i].unmapped; number <= LAYOUTS[i].unmapped + 2; number++) {
            if (gc_word(gc, number) != gc->all_nils)
                continue;
            gc->layout = &LAYOUTS[i];
            gc->has_unmapped = number > LAYOUTS[i].unmapped;
            return number;
        }
    }
    return 0;
}

struct kind gc_kind(const struct gc *gc, unsigned number)
{
    struct kind kind = {0};
    target_peek(gc->target, gc->kinds + number * gc->kind_size, &kind, sizeof kind);
    return kind;
}

/* Finds GC_obj_kinds by its pointers to the normal, atomic and uncollectable free lists. */
static bool find_kinds(struct gc *gc)
{
    enum { MIN_KIND_SIZE = 32, MAX_KIND_SIZE = 48 };
    struct data_segment data;
    if (!target_data_segment(gc->target, gc->top_index, &data))
        return false;
    for (gc->kinds = data.range.start & -(address)WORD;
         gc->kinds < data.range.start + data.initial_size; gc->kinds += WORD) {
        address atomic = target_peek_word(gc->target, gc->kinds);
        for (gc->kind_size = MIN_KIND_SIZE;
             range_holds(gc->arrays, atomic) && gc->kind_size <= MAX_KIND_SIZE;
             gc->kind_size += WORD) {
            if (gc_kind(gc, KIND_NORMAL).free_lists == atomic - FREE_LISTS_SIZE &&
                gc_kind(gc, KIND_UNCOLLECTABLE).free_lists == atomic + FREE_LISTS_SIZE)
                return true;
        }
    }
    return false;
}

/* Finds the tables on either side of the free lists. The first byte of valid_offsets is always 1,
 * which tells it from the optional array of pointers (obj_map) that may come first. */
static bool find_tables(struct gc *gc)
{
    enum { SIZE_MAP_SIZE = (MAX_SMALL_SIZE + 1) * WORD };
    gc->root_buckets = gc_kind(gc, KIND_NORMAL).free_lists - ROOT_BUCKETS * WORD;
    gc->mark_procedures = gc->root_buckets - WORD - MARK_PROCEDURES * WORD;
    address next = gc_kind(gc, KIND_UNCOLLECTABLE).free_lists + FREE_LISTS_SIZE;
    gc->has_atomic_uncollectable = gc_kind(gc, KIND_ATOMIC_UNCOLLECTABLE).free_lists == next;
    next += (gc->has_atomic_uncollectable ? FREE_LISTS_SIZE : 0) + SIZE_MAP_SIZE;
    gc->marks_granules = (uint8_t)target_peek_word(gc->target, next) != 1;
    gc->valid_offsets = next + (gc->marks_granules ? FREE_LISTS_SIZE : 0);
    return (uint8_t)target_peek_word(gc->target, gc->valid_offsets) == 1;
}

/* Since 8.2, mark_state is in GC_arrays, after mark_stack_size, which comes soon after all_nils. */
static void find_mark_state(struct gc *gc, unsigned all_nils)
{
    enum { ENTRY_SIZE = 16, STATE_SIZE = 16, MAX_DISTANCE = 4 };
    const struct arrays_layout *layout = gc->layout;
    struct symbol variable;
    if (layout->series == BOEHM_8_0) {
        gc->mark_state = target_symbol(gc->target, "GC_mark_state", &variable) ? variable.start : 0;
        return;
    }
    uint64_t size = gc_word(gc, layout->mark_stack_limit) - gc_word(gc, layout->mark_stack);
    for (unsigned number = all_nils + 1; number <= all_nils + MAX_DISTANCE; number++) {
        if (gc_word(gc, number) == size / ENTRY_SIZE)
            gc->mark_state = gc->arrays.start + (number + 1) * WORD;
    }
    address first = gc->mark_state ?: gc->arrays.start + (all_nils + MAX_DISTANCE) * WORD;
    gc->tables = (struct range){first + STATE_SIZE, gc->mark_procedures};
}

struct error *gc_locate(struct target *target, struct gc *gc)
{
    const char *name = target_info(target)->name;
    *gc = (struct gc){target, .host = host_of(target), .top_index = gc_find_top_index(target)};
    gc->is_shared = is_libgc_file(target_module_path(target, gc->top_index) ?: "");
    uint64_t first_entry = 0;
    TRY(error_context(target_read_word(target, gc->top_index, &first_entry),
                      "libgc's state cannot be read"));
    if (!first_entry)
        return error_advise(error_new("%s has libgc, but has not started it.", name),
                            "It may never use it.");
    gc->all_nils = all_nils_of(target, gc->top_index);
    unsigned all_nils = gc->all_nils && find_exclusions(gc) ? find_layout(gc) : 0;
    if (!all_nils || gc_word(gc, 0) % BLOCK_SIZE || !find_kinds(gc) || !find_tables(gc))
        return error_advise(
            error_new("the libgc of %s is damaged, or is not laid out as gcwhy expects.", name),
            "gcwhy reads libgc " BOEHM_SUPPORTED_VERSIONS ", with blocks of 4 KiB.");
    find_mark_state(gc, all_nils);
    return NULL;
}

bool gc_variable(const struct gc *gc, const char *name, uint64_t *value)
{
    struct symbol variable;
    *value = 0;
    return target_symbol(gc->target, name, &variable) && variable.size <= sizeof *value &&
           succeeded(target_read(gc->target, variable.start, value, variable.size));
}

bool is_in_libgc(struct target *target, address at)
{
    const char *path = target_module_path(target, at);
    struct symbol symbol;
    return path && (is_libgc_file(path) || (target_symbol_at(target, at, &symbol) &&
                                            g_str_has_prefix(symbol.name, "GC_")));
}

/* mark_stack_top is below mark_stack when the mark stack is empty. */
bool gc_is_marking(const struct gc *gc)
{
    return gc_word(gc, gc->layout->mark_stack_top) >= gc_word(gc, gc->layout->mark_stack) ||
           (gc->mark_state && (uint32_t)target_peek_word(gc->target, gc->mark_state));
}
