/* Walks the blocks in one region of an OCaml heap, and adds each allocated block to the graph. */
#include "core_reader/base/progress.h"
#include "core_reader/ocaml/graph.h"

enum { GARBAGE_COLOUR_OFFSET = 16 }; /* in caml_global_heap_state */

struct error *blocks_find_dead_colour(struct graph *graph)
{
    if (graph->ocaml->version->has_domains) {
        address colours = 0;
        TRY(ocaml_symbol(graph->target, "caml_global_heap_state", &colours));
        return target_read_word(graph->target, colours + GARBAGE_COLOUR_OFFSET,
                                &graph->dead_colour);
    }
    uint64_t phase = 0;
    TRY(ocaml_global(graph->target, "caml_gc_phase", &phase));
    graph->dead_colour = WHITE4;
    graph->sweep_from = UINT64_MAX;
    /* In the middle of a slice, caml_gc_sweep_hp lags behind the sweeper. */
    bool is_known = (int)phase == PHASE4_SWEEP && graph->mutators->phase != IN_MAJOR;
    return is_known ? ocaml_global(graph->target, "caml_gc_sweep_hp", &graph->sweep_from) : NULL;
}

static address address_in(const struct region *region, uint64_t index)
{
    return region->range.start + index * WORD;
}

static inline struct error *add_block(struct graph *graph, const struct region *region,
                                      uint64_t index, uint8_t flags)
{
    uint64_t header = region->words[index];
    /* The number of objects is not known yet, so the estimate assumes three words for each. */
    TRY(progress_step("Finding the objects", graph->heap->count,
                      (uint64_t)graph->snapshot->heap_size / WORD / 3));
    return heap_add_object(graph->heap, address_in(region, index + 1), header_fields(header) + 1,
                           type_of_block(graph->types, header, region->words + index + 1), flags);
}

static struct error *add_broken_header(struct graph *graph, const struct region *region,
                                       uint64_t index)
{
    return heap_add_fault(graph->heap, (struct fault){.at = address_in(region, index + 1),
                                                      .object = NO_OBJECT,
                                                      .field = -1,
                                                      .word = region->words[index],
                                                      .problem = "its header is broken",
                                                      .hides_objects = true});
}

static uint8_t major_flags(const struct graph *graph, const struct region *region, uint64_t index)
{
    bool is_dead = (region->words[index] & COLOUR_MASK) == graph->dead_colour &&
                   address_in(region, index) >= graph->sweep_from;
    return is_dead ? OBJECT_IS_DEAD : 0;
}

/* A broken header ends the walk, since the start of the next block is then unknown. */
static struct error *walk_chunk(struct graph *graph, const struct region *region)
{
    uint64_t size = region_words(region);
    for (uint64_t index = 0; index < size;) {
        uint64_t header = region->words[index];
        uint64_t fields = header_fields(header);
        bool is_free = fields == 0 || (header & COLOUR_MASK) == BLUE4;
        if (fields >= size - index || (!is_free && header_tag(header) == INFIX_TAG))
            return add_broken_header(graph, region, index);
        if (!is_free)
            TRY(add_block(graph, region, index, major_flags(graph, region, index)));
        index += fields + 1;
    }
    return NULL;
}

/* How many free slots start at this header; 0 if the slot is in use. The later slots of a run keep
 * the headers of the blocks that they once held. */
static uint64_t count_free_slots(const struct ocaml_version *version, uint64_t header)
{
    if (!version->has_free_runs)
        return header == 0;
    bool is_free = header_tag(header) == ABSTRACT_TAG && (header & COLOUR_MASK) == STATIC_COLOUR;
    return is_free ? header_fields(header) + 1 : 0;
}

static struct error *walk_slots(struct graph *graph, const struct region *region)
{
    uint64_t slot_count = region_words(region) / region->slot_words;
    for (uint64_t slot = 0; slot < slot_count; slot++) {
        uint64_t index = slot * region->slot_words;
        uint64_t header = region->words[index];
        uint64_t words = header_fields(header) + 1;
        uint64_t free_slots = count_free_slots(graph->ocaml->version, header);
        if (free_slots > slot_count - slot)
            return add_broken_header(graph, region, index);
        if (free_slots)
            slot += free_slots - 1;
        else if (words < region->min_words || words > region->slot_words || words == 1 ||
                 header_tag(header) == INFIX_TAG)
            TRY(add_broken_header(graph, region, index));
        else
            TRY(add_block(graph, region, index, major_flags(graph, region, index)));
    }
    return NULL;
}

/* A block's size with its header; 0 if the header is invalid. A block that the current minor
 * collection has promoted has a zero header, and its first field points to the copy. */
static uint64_t young_block_words(const struct graph *graph, const struct region *region,
                                  uint64_t index)
{
    uint64_t header = region->words[index];
    uint64_t room = region_words(region) - index;
    if (!header && room > 1 && graph->mutators->phase == IN_MINOR)
        header = target_peek_word(graph->target, region->words[index + 1] - WORD);
    uint64_t fields = header_fields(header);
    if (header == ABSTRACT_TAG) /* a filler left by Obj.truncate */
        return 1;
    bool is_valid =
        fields && fields <= MAX_YOUNG_WORDS && fields < room && header_tag(header) != INFIX_TAG;
    return is_valid ? fields + 1 : 0;
}

static bool reaches_end(const struct graph *graph, const struct region *region, uint64_t index)
{
    for (uint64_t words = 1; words && index < region_words(region); index += words)
        words = young_block_words(graph, region, index);
    return index == region_words(region);
}

/* The newest blocks may have been allocated without their headers being written yet. */
static uint64_t first_young_block(const struct graph *graph, const struct region *region)
{
    if (!may_be_allocating(graph->mutators))
        return 0;
    for (uint64_t index = 0; index <= MIN(MAX_YOUNG_WORDS + 1, region_words(region)); index++) {
        if (reaches_end(graph, region, index))
            return index;
    }
    return 0;
}

static struct error *walk_young(struct graph *graph, const struct region *region)
{
    for (uint64_t index = first_young_block(graph, region); index < region_words(region);) {
        uint64_t words = young_block_words(graph, region, index);
        if (!words)
            return add_broken_header(graph, region, index);
        if (region->words[index] && words > 1)
            TRY(add_block(graph, region, index, OBJECT_IS_YOUNG));
        else if (words > 2)
            g_hash_table_insert(graph->originals, GSIZE_TO_POINTER(region->words[index + 1]),
                                (void *)(region->words + index + 1));
        index += words;
    }
    return NULL;
}

struct error *blocks_add(struct graph *graph, struct region *region)
{
    static struct error *(*const walks[])(struct graph *, const struct region *) = {
        [REGION_YOUNG] = walk_young, [REGION_CHUNK] = walk_chunk, [REGION_SLOTS] = walk_slots};
    region->first_object = graph->heap->count;
    if (region->words)
        TRY(walks[region->kind](graph, region));
    region->end_object = graph->heap->count;
    return NULL;
}
