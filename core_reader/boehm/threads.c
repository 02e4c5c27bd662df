/* Finds libgc's records of the threads that it knows. A record has the next in its bucket, and then
 * the pthread_t, which is the thread pointer. The first is static, and the buckets are too. */
#include "core_reader/boehm/graph.h"

#include "core_reader/boehm/stacks.h"

enum { RECORD_ID = 8, STACK_END_BEFORE_LISTS = 56, THREAD_BUCKETS = 256 };

struct search {
    struct graph *graph;
    GHashTable *unfound; /* a thread pointer to its struct thread */
};

static void add_mutator(struct graph *graph, const struct thread *thread, address record)
{
    struct target *target = graph->gc->target;
    address lists = record ? thread_free_lists(graph, record) : 0;
    struct mutator mutator = {thread, record,
                              lists ? target_peek_word(target, lists - STACK_END_BEFORE_LISTS) : 0,
                              target_native_stack(target, thread, MAX_NATIVE_FRAMES)};
    g_array_append_val(graph->mutators, mutator);
}

/* Parallel markers have their ids in an array, and so can seem to have records. */
static void consider(struct search *search, address record, uint64_t id)
{
    const struct thread *thread = g_hash_table_lookup(search->unfound, GSIZE_TO_POINTER(id));
    if (thread && thread_free_lists(search->graph, record)) {
        g_hash_table_remove(search->unfound, GSIZE_TO_POINTER(id));
        add_mutator(search->graph, thread, record);
    }
}

static void consider_bucket(struct search *search, address record)
{
    enum { LEAST_RECORD_SIZE = 512, MOST_RECORD_SIZE = 1400 };
    const struct graph *graph = search->graph;
    for (size_t i = 0; i < THREAD_BUCKETS; i++) {
        const struct block *block = block_at(&graph->blocks, record);
        if (!block || block->size < LEAST_RECORD_SIZE || block->size > MOST_RECORD_SIZE)
            return;
        consider(search, record, target_peek_word(graph->gc->target, record + RECORD_ID));
        record = target_peek_word(graph->gc->target, record);
    }
}

static void search_in(struct search *search, struct range data)
{
    const void *bytes = NULL;
    data.start += -data.start % WORD;
    if (data.start >= data.end || !succeeded(target_view(search->graph->gc->target, data.start,
                                                         data.end - data.start, &bytes)))
        return;
    const unaligned_word *words = bytes;
    for (size_t i = 0; i < (data.end - data.start) / WORD; i++) {
        if (range_holds(search->graph->blocks.span, words[i]))
            consider_bucket(search, words[i]);
        if (words[i])
            consider(search, data.start + i * WORD - RECORD_ID, words[i]);
    }
}

/* Where libgc has no threads, or none with free lists, the stacks of all are taken. */
void threads_find(struct graph *graph)
{
    enum { NEARNESS = 1 << 20 }; /* of libgc's other variables, in a large executable */
    const struct gc *gc = graph->gc;
    const GArray *threads = target_threads(gc->target);
    g_autoptr(GHashTable) unfound = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < threads->len; i++) {
        struct thread *thread = &g_array_index(threads, struct thread, i);
        g_hash_table_insert(unfound, GSIZE_TO_POINTER(thread->registers.thread_pointer), thread);
    }
    struct search search = {graph, unfound};
    struct data_segment data;
    if (target_data_segment(gc->target, gc->top_index, &data)) {
        address first = gc->arrays.start - MIN(gc->arrays.start - data.range.start, NEARNESS);
        search_in(&search, (struct range){first, gc->arrays.start});
        search_in(&search,
                  (struct range){gc->arrays.end, MIN(data.range.end, gc->arrays.end + NEARNESS)});
    }
    bool has_records = graph->mutators->len > 0;
    for (size_t i = 0; i < threads->len && !has_records; i++)
        add_mutator(graph, &g_array_index(threads, struct thread, i), 0);
}
