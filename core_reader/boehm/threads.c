/* Finds the threads that are registered with libgc, by searching its data for GC_thread structs.
 * Each struct starts with a link to the next and the pthread_t. The first struct is a static
 * variable, and the others are reached from a static hash table. */
#include "core_reader/boehm/graph.h"
#include "core_reader/boehm/stacks.h"

enum { THREAD_ID = 8, STACK_END_BEFORE_LISTS = 56, THREAD_BUCKETS = 256 };

struct search {
    struct graph *graph;
    GHashTable *unfound; /* maps a pthread_t to its struct thread */
};

static void add_mutator(struct graph *graph, const struct thread *thread, address gc_thread)
{
    struct target *target = graph->gc->target;
    address lists = gc_thread ? thread_free_lists(graph, gc_thread) : 0;
    struct mutator mutator = {thread, gc_thread,
                              lists ? target_peek_word(target, lists - STACK_END_BEFORE_LISTS) : 0,
                              target_native_stack(target, thread, MAX_NATIVE_FRAMES)};
    g_array_append_val(graph->mutators, mutator);
}

/* The free lists are checked too, because libgc's array of marker threads also has pthread_ts. */
static void check_gc_thread(struct search *search, address gc_thread, uint64_t id)
{
    const struct thread *thread = g_hash_table_lookup(search->unfound, GSIZE_TO_POINTER(id));
    if (thread && thread_free_lists(search->graph, gc_thread)) {
        g_hash_table_remove(search->unfound, GSIZE_TO_POINTER(id));
        add_mutator(search->graph, thread, gc_thread);
    }
}

static void check_bucket(struct search *search, address gc_thread)
{
    enum { MIN_GC_THREAD_SIZE = 512, MAX_GC_THREAD_SIZE = 1400 };
    const struct graph *graph = search->graph;
    for (size_t i = 0; i < THREAD_BUCKETS; i++) {
        const struct block *block = block_at(&graph->blocks, gc_thread);
        if (!block || block->size < MIN_GC_THREAD_SIZE || block->size > MAX_GC_THREAD_SIZE)
            return;
        check_gc_thread(search, gc_thread,
                        target_peek_word(graph->gc->target, gc_thread + THREAD_ID));
        gc_thread = target_peek_word(graph->gc->target, gc_thread);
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
        if (range_holds(search->graph->blocks.range, words[i]))
            check_bucket(search, words[i]);
        if (words[i])
            check_gc_thread(search, data.start + i * WORD - THREAD_ID, words[i]);
    }
}

/* If libgc was built without threads or thread-local free lists, every thread is scanned. */
void threads_find(struct graph *graph)
{
    enum { MAX_DISTANCE = 1 << 20 }; /* from GC_arrays to libgc's other variables */
    const struct gc *gc = graph->gc;
    const GArray *threads = target_threads(gc->target);
    g_autoptr(GHashTable) unfound = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < threads->len; i++) {
        struct thread *thread = &g_array_index(threads, struct thread, i);
        g_hash_table_insert(unfound, GSIZE_TO_POINTER(target_pthread(gc->target, thread)), thread);
    }
    struct search search = {graph, unfound};
    struct data_segment data;
    if (target_data_segment(gc->target, gc->top_index, &data)) {
        address first = gc->arrays.start - MIN(gc->arrays.start - data.range.start, MAX_DISTANCE);
        search_in(&search, (struct range){first, gc->arrays.start});
        search_in(&search, (struct range){gc->arrays.end,
                                          MIN(data.range.end, gc->arrays.end + MAX_DISTANCE)});
    }
    bool has_records = graph->mutators->len > 0;
    for (size_t i = 0; i < threads->len && !has_records; i++)
        add_mutator(graph, &g_array_index(threads, struct thread, i), 0);
}
