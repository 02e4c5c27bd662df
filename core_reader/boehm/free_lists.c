/* Finds the free slots of a libgc heap: slots on free lists, and unmarked slots that await the
 * sweep. The marks alone are not enough, since libgc marks the thread-local free lists. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"

enum { THREAD_LISTS = 25 }; /* for each kind, indexed by granules; list 0 is for 1 granule too */

/* A thread's list is refilled only when it is empty, with about one block of objects. */
enum { MAX_THREAD_LIST_BYTES = 2 * BLOCK_SIZE };

static struct error *add_fault(struct graph *graph, address at, uint64_t word,
                               const char *description)
{
    return heap_add_fault(graph->heap, (struct fault){at, NO_OBJECT, .field = -1, .word = word,
                                                      .problem = description});
}

/* The block that has a slot of this size starting at `at`, or NULL. */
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
                                 uint64_t max_bytes)
{
    uint64_t bytes = 0;
    for (address at = target_peek_word(graph->gc->target, link); at > BLOCK_SIZE;) {
        struct block *block = block_of_slot(graph, at, granules);
        if (!block || (bytes += block->size) > max_bytes)
            return add_fault(graph, link, at,
                             "its link in a free list is invalid: it may have been written to "
                             "after it was freed");
        if (slot_set_has(&block->free, slot_around(block, at)))
            return add_fault(graph, at, 0,
                             "it is on a free list twice: it may have been freed twice");
        slot_set_add(&block->free, slot_around(block, at));
        link = at;
        at = block->words ? *words_at(block, at) : 0;
    }
    return NULL;
}

/* Checks one kind's array of thread-local lists. An entry is a list, or else a small count of
 * allocations that starts at 1. In the array for gcj objects, the first entry is all ones. */
static bool is_list_array(const struct graph *graph, address array)
{
    uint64_t entries[THREAD_LISTS];
    if (!succeeded(target_read(graph->gc->target, array, entries, sizeof entries)))
        return false;
    size_t empty = 0;
    for (size_t i = entries[0] == UINT64_MAX; i < THREAD_LISTS; i++) {
        if (entries[i] > BLOCK_SIZE && !block_of_slot(graph, entries[i], i))
            return false;
        empty += entries[i] == 0;
    }
    return empty < THREAD_LISTS - 1;
}

/* The lists are at the end of the GC_thread, at an offset that depends on the build. */
address thread_free_lists(const struct graph *graph, address gc_thread)
{
    static const size_t offsets[] = {104, 96}; /* with and without GC_ENABLE_SUSPEND_THREAD */
    address found = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        address lists = gc_thread + offsets[i];
        /* Few programs allocate 0 bytes, so the first entry should still be a non-zero count. */
        if (is_list_array(graph, lists) && is_list_array(graph, lists + THREAD_LISTS * WORD) &&
            (!found || target_peek_word(graph->gc->target, lists)))
            found = lists;
    }
    return found;
}

static struct error *follow_thread_lists(struct graph *graph, address gc_thread)
{
    enum { MAX_KINDS = 4 };
    address array = thread_free_lists(graph, gc_thread);
    bool is_last = !array;
    for (size_t i = 0; i < MAX_KINDS && !is_last && is_list_array(graph, array); i++) {
        is_last = target_peek_word(graph->gc->target, array) == UINT64_MAX;
        for (size_t granules = is_last; granules < THREAD_LISTS; granules++)
            TRY(follow_list(graph, array + granules * WORD, granules, MAX_THREAD_LIST_BYTES));
        array += THREAD_LISTS * WORD;
    }
    return NULL;
}

/* Follows a reclaim list. libgc frees an unmarked block whole, so an unmarked block on the list
 * means that a new collection has cleared the marks. */
static void flag_unswept(struct graph *graph, address first)
{
    for (struct block *block = block_at(&graph->blocks, first); block && !block->is_unswept;
         block = block_at(&graph->blocks, block->next_unswept)) {
        block->is_unswept = true;
        if (block->has_no_marks)
            graph->has_valid_marks = false;
    }
}

static struct error *read_kind(struct graph *graph, unsigned number)
{
    struct kind kind = gc_kind(graph->gc, number);
    for (size_t granules = 1; granules < FREE_LISTS; granules++) {
        TRY(follow_list(graph, kind.free_lists + granules * WORD, granules, UINT64_MAX));
        if (kind.unswept_lists)
            flag_unswept(graph,
                         target_peek_word(graph->gc->target, kind.unswept_lists + granules * WORD));
    }
    return progress_report(NULL, 0, 0);
}

/* libgc puts no nearly full block on a reclaim list, so such a block is recognised by its age. That
 * needs GC_mark_state: an incremental collection may have cleared the marks. */
static void free_unmarked(struct graph *graph)
{
    uint64_t number = 0;
    bool knows_age = graph->gc->mark_state && gc_variable(graph->gc, "GC_gc_no", &number);
    for (size_t i = 0; i < graph->blocks.count; i++) {
        struct block *block = &graph->blocks.all[i];
        block->is_unswept |= knows_age && block->last_reclaimed != (uint16_t)number;
        if (block->size > MAX_SMALL_SIZE ||
            !(is_uncollectable(graph, block) || (block->is_unswept && graph->has_valid_marks)))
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
        address gc_thread = g_array_index(graph->mutators, struct mutator, i).gc_thread;
        if (gc_thread)
            TRY(follow_thread_lists(graph, gc_thread));
    }
    free_unmarked(graph);
    return NULL;
}
