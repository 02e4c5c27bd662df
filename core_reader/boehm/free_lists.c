/* Finds the slots that hold no object: those on free lists, and those that a sweep has yet to put
 * there. The marks alone do not tell, since the lists of threads are marked. */
#include "core_reader/boehm/graph.h"

#include "core_reader/base/progress.h"

enum { THREAD_LISTS = 25 }; /* for each kind: by granules, where 0 stands for 1 */

/* A thread's list is refilled only when it is empty, with about one block of objects. */
enum { MOST_THREAD_LIST_BYTES = 2 * BLOCK_SIZE };

static struct error *add_fault(struct graph *graph, address at, uint64_t word, const char *problem)
{
    return heap_add_fault(
        graph->heap, (struct fault){at, NO_OBJECT, .field = -1, .word = word, .problem = problem});
}

/* The block of a slot with that many granules that starts at an address, or NULL. */
static struct block *block_of_slot(const struct graph *graph, address at, size_t granules)
{
    struct block *block = block_at(&graph->blocks, at);
    size_t slot = block ? slot_around(block, at) : 0;
    return block && block->size == MAX(granules, 1) * GRANULE && slot < block_slots(block) &&
                   at == block->start + slot * block->size
               ? block
               : NULL;
}

static struct error *follow_list(struct graph *graph, address link, size_t granules,
                                 uint64_t most_bytes)
{
    uint64_t bytes = 0;
    for (address at = target_peek_word(graph->gc->target, link); at > BLOCK_SIZE;) {
        struct block *block = block_of_slot(graph, at, granules);
        if (!block || (bytes += block->size) > most_bytes)
            return add_fault(
                graph, link, at,
                "a free list leads astray: it may have been written to after it was freed");
        if (slot_set_has(&block->free, slot_around(block, at)))
            return add_fault(graph, at, 0,
                             "it is on a free list twice: it may have been freed twice");
        slot_set_add(&block->free, slot_around(block, at));
        link = at;
        at = block->words ? *words_at(block, at) : 0;
    }
    return NULL;
}

/* An entry that is no list counts the allocations that went without one, from 1. The first of the
 * row for gcj's objects is all ones. */
static bool is_row_of_lists(const struct graph *graph, address row)
{
    uint64_t entries[THREAD_LISTS];
    if (!succeeded(target_read(graph->gc->target, row, entries, sizeof entries)))
        return false;
    size_t empty = 0;
    for (size_t i = entries[0] == UINT64_MAX; i < THREAD_LISTS; i++) {
        if (entries[i] > BLOCK_SIZE && !block_of_slot(graph, entries[i], i))
            return false;
        empty += entries[i] == 0;
    }
    return empty < THREAD_LISTS - 1;
}

/* They are the end of the record. Before them are its stack's end, four words on other stacks, one
 * on nested calls and the thread's result, all of which are mostly 0. */
address thread_free_lists(const struct graph *graph, address record)
{
    static const size_t offsets[] = {104, 96}; /* with and without GC_ENABLE_SUSPEND_THREAD */
    address found = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        address lists = record + offsets[i];
        /* Hardly any program allocates nothing, so the list for that is still a count. */
        if (is_row_of_lists(graph, lists) && is_row_of_lists(graph, lists + THREAD_LISTS * WORD) &&
            (!found || target_peek_word(graph->gc->target, lists)))
            found = lists;
    }
    return found;
}

static struct error *follow_thread_lists(struct graph *graph, address record)
{
    enum { MOST_ROWS = 4 };
    address row = thread_free_lists(graph, record);
    bool is_last = !row;
    for (size_t i = 0; i < MOST_ROWS && !is_last && is_row_of_lists(graph, row); i++) {
        is_last = target_peek_word(graph->gc->target, row) == UINT64_MAX;
        for (size_t granules = is_last; granules < THREAD_LISTS; granules++)
            TRY(follow_list(graph, row + granules * WORD, granules, MOST_THREAD_LIST_BYTES));
        row += THREAD_LISTS * WORD;
    }
    return NULL;
}

/* A block without marks is freed whole, so one that waits shows that a marking has begun. */
static void note_unswept(struct graph *graph, address first)
{
    for (struct block *block = block_at(&graph->blocks, first); block && !block->is_unswept;
         block = block_at(&graph->blocks, block->next_unswept)) {
        block->is_unswept = true;
        if (block->is_cleared)
            graph->has_sound_marks = false;
    }
}

static struct error *read_kind(struct graph *graph, unsigned number)
{
    struct kind kind = gc_kind(graph->gc, number);
    for (size_t granules = 1; granules < FREE_LISTS; granules++) {
        TRY(follow_list(graph, kind.free_lists + granules * WORD, granules, UINT64_MAX));
        if (kind.unswept_lists)
            note_unswept(graph,
                         target_peek_word(graph->gc->target, kind.unswept_lists + granules * WORD));
    }
    return progress_report(NULL, 0, 0);
}

/* A block that is nearly full is not swept at all. Without the state of marking, an incremental
 * collection could have cleared its marks unnoticed. */
static void free_unmarked(struct graph *graph)
{
    uint64_t number = 0;
    bool knows_age = graph->gc->mark_state && gc_variable(graph->gc, "GC_gc_no", &number);
    for (size_t i = 0; i < graph->blocks.count; i++) {
        struct block *block = &graph->blocks.all[i];
        block->is_unswept |= knows_age && block->swept_in != (uint16_t)number;
        if (block->size > MAX_SMALL_SIZE ||
            !(is_uncollectable(graph, block) || (block->is_unswept && graph->has_sound_marks)))
            continue;
        for (size_t word = 0; word < G_N_ELEMENTS(block->free.words); word++)
            block->free.words[word] |= ~block->marked.words[word];
    }
}

struct error *free_lists_read(struct graph *graph)
{
    bool was_read[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < graph->blocks.count; i++) {
        uint8_t kind = graph->blocks.all[i].kind;
        if (!was_read[kind])
            TRY(read_kind(graph, kind));
        was_read[kind] = true;
    }
    for (size_t i = 0; i < graph->mutators->len; i++) {
        address record = g_array_index(graph->mutators, struct mutator, i).record;
        if (record)
            TRY(follow_thread_lists(graph, record));
    }
    free_unmarked(graph);
    return NULL;
}
