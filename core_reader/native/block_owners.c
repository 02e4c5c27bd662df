#include "core_reader/native/block_owners.h"

#include "core_reader/base/progress.h"

enum { THREAD_LOCAL_REACH = 16 << 10 }; /* on either side of a thread pointer */

struct claim {
    block_id block;
    struct block_owner owner;
} __attribute__((packed));

struct search {
    struct block_graph *graph;
    const struct heap *heap;
    struct block_owner *owners;
    struct block_owner current; /* whose words are being scanned */

    /* The claims that wait, by the grade of their pointers. */
    struct queue {
        struct claim *claims;
        size_t head, tail;
    } queues[POINTER_GRADES];
    uint8_t *claimed_grades; /* a bit for each queue that has had a claim on the block */
};

static void search_clear(struct search *search)
{
    for (size_t i = 0; i < POINTER_GRADES; i++)
        scratch_clear(&search->queues[i].claims);
    scratch_clear(&search->claimed_grades);
}

static struct error *add_claim(struct search *search, struct pointer pointer,
                               struct block_owner owner)
{
    uint8_t *claimed = &search->claimed_grades[pointer.to];
    unsigned as_good = (2U << pointer.grade) - 1;
    if (search->owners[pointer.to].kind || *claimed & as_good)
        return NULL;
    *claimed |= 1U << pointer.grade;
    struct queue *queue = &search->queues[pointer.grade];
    TRY(SCRATCH_FIT(queue->claims, queue->tail + 1));
    queue->claims[queue->tail++] = (struct claim){pointer.to, owner};
    return NULL;
}

static struct error *grant(struct search *search, struct claim claim)
{
    const struct block_graph *graph = search->graph;
    if (search->owners[claim.block].kind)
        return NULL;
    search->owners[claim.block] = claim.owner;
    for (uint64_t i = graph->first_pointer[claim.block]; i < graph->first_pointer[claim.block + 1];
         i++)
        TRY(add_claim(search, graph->pointers[i], claim.owner));
    return NULL;
}

/* Grants all waiting claims of the best grade together, so that owners with equally good claims on
 * one structure each get the part that is nearest to them. */
static struct error *spread(struct search *search, enum pointer_grade worst)
{
    for (size_t grade = 0; grade <= worst;) {
        struct queue *queue = &search->queues[grade];
        size_t end = queue->tail;
        grade = queue->head == end ? grade + 1 : 0;
        for (; queue->head < end; queue->head++) {
            TRY(progress_step("Finding the owners of C memory", queue->head,
                              search->graph->malloc->block_count));
            TRY(grant(search, queue->claims[queue->head]));
        }
    }
    return NULL;
}

static void mark_known(struct search *search, address at)
{
    block_id block = block_around(search->graph, at);
    if (block != NO_BLOCK)
        search->owners[block].kind = OWNER_KNOWN;
}

static void mark_known_blocks(struct search *search)
{
    const struct heap *heap = search->heap;
    for (size_t i = 0; i < heap->regions->len; i++)
        mark_known(search, g_array_index(heap->regions, struct range, i).start);
    for (size_t i = 0; i < heap->tables->len; i++)
        mark_known(search, g_array_index(heap->tables, struct range, i).start);
    for (size_t i = 0; i < heap->stacks->len; i++)
        mark_known(search, g_array_index(heap->stacks, address, i));
    for (size_t i = 0; i < heap->owned_buffer_count; i++)
        mark_known(search, heap->owned_buffers[i].at);
}

static bool is_known(void *search, block_id block)
{
    return ((struct search *)search)->owners[block].kind == OWNER_KNOWN;
}

static struct error *note_static(void *context, G_GNUC_UNUSED address at, struct pointer pointer)
{
    block_graph_note_static(((struct search *)context)->graph, pointer);
    return NULL;
}

static struct error *claim_for_static(void *context, address at, struct pointer pointer)
{
    struct search *search = context;
    return add_claim(search, block_graph_grade_static(search->graph, pointer),
                     (struct block_owner){OWNER_STATIC, at});
}

static struct error *claim_for_current(void *context, G_GNUC_UNUSED address at,
                                       struct pointer pointer)
{
    struct search *search = context;
    return add_claim(search, pointer, search->current);
}

/* A block that an object's own word points to is that object's, whatever else points to it. */
static struct error *grant_to_current(void *context, address at, struct pointer pointer)
{
    struct search *search = context;
    return pointer.grade == POINTER_INTERIOR
               ? claim_for_current(search, at, pointer)
               : grant(search, (struct claim){pointer.to, search->current});
}

static struct error *scan_all(struct search *search, const GArray *ranges, block_visitor *visit)
{
    for (size_t i = 0; i < ranges->len; i++)
        TRY(block_graph_scan(search->graph, g_array_index(ranges, struct range, i), visit, search));
    return NULL;
}

static struct error *start_from_wrappers(struct search *search, bool are_dead)
{
    const struct heap *heap = search->heap;
    for (size_t i = 0; i < heap->wrapper_count; i++) {
        const struct wrapper *wrapper = &heap->wrappers[i];
        if (!!(heap->flags[wrapper->object] & OBJECT_IS_DEAD) != are_dead)
            continue;
        address start =
            heap_address_of(heap, wrapper->object) + (address)wrapper->first_word * HEAP_UNIT;
        search->current = (struct block_owner){OWNER_OBJECT, wrapper->object};
        TRY(block_graph_scan(search->graph,
                             (struct range){start, start + (address)wrapper->words * HEAP_UNIT},
                             wrapper->may_borrow ? claim_for_current : grant_to_current, search));
    }
    return NULL;
}

static struct error *start_from_all_objects(struct search *search)
{
    const struct heap *heap = search->heap;
    for (object_id object = 0; object < heap->count; object++) {
        address at = heap_address_of(heap, object);
        search->current = (struct block_owner){OWNER_OBJECT, object};
        TRY(block_graph_scan(search->graph, (struct range){at, at + heap_size_of(heap, object)},
                             claim_for_current, search));
    }
    return NULL;
}

/* The kernel may have merged their mapping with a part of the heap. */
static struct error *start_from_thread_locals(struct search *search, address thread_pointer)
{
    struct block_graph *graph = search->graph;
    const struct mapping *mapping = target_mapping_at(graph->target, thread_pointer);
    address middle = thread_pointer - thread_pointer % SMALLEST_PAGE;
    for (address page = middle - THREAD_LOCAL_REACH; mapping && page <= middle + THREAD_LOCAL_REACH;
         page += SMALLEST_PAGE) {
        if (target_mapping_at(graph->target, page) == mapping &&
            !range_find(search->heap->regions, page) && !range_find(graph->malloc->areas, page))
            TRY(block_graph_scan(graph, (struct range){page, page + SMALLEST_PAGE},
                                 claim_for_current, search));
    }
    return NULL;
}

static struct error *start_from_thread(struct search *search, const struct thread *thread)
{
    struct block_graph *graph = search->graph;
    const struct registers *registers = &thread->registers;
    search->current = (struct block_owner){OWNER_THREAD};
    for (size_t i = 0; i < G_N_ELEMENTS(registers->by_number); i++) {
        block_id block = block_around(graph, registers->by_number[i]);
        if (block != NO_BLOCK)
            TRY(add_claim(search, (struct pointer){block, POINTER_INTERIOR}, search->current));
    }
    if (target_is_own_stack(graph->target, thread, registers->sp))
        TRY(block_graph_scan(
            graph,
            (struct range){registers->sp,
                           target_stack_at(graph->target, thread, registers->sp).end},
            claim_for_current, search));
    if (thread->id != target_info(graph->target)->pid) /* its thread locals are on its stack */
        return NULL;
    return start_from_thread_locals(search, registers->thread_pointer);
}

static bool has_much_without_owner(const struct search *search)
{
    const struct malloc_heap *malloc = search->graph->malloc;
    uint64_t size = 0;
    for (size_t i = 0; i < malloc->block_count && size < LEAST_C_HOLDER_SIZE; i++) {
        if (!search->owners[i].kind)
            size += malloc->header_size + malloc->blocks[i].end - malloc->blocks[i].start;
    }
    return size >= LEAST_C_HOLDER_SIZE;
}

/* These places are full of stale words, so they get only what nothing else leads to. */
static struct error *search_elsewhere(struct search *search, const GArray *other_memory)
{
    const GArray *threads = target_threads(search->graph->target);
    for (size_t i = 0; i < threads->len; i++)
        TRY(start_from_thread(search, &g_array_index(threads, struct thread, i)));
    TRY(spread(search, POINTER_INTERIOR));
    search->current = (struct block_owner){OWNER_MAPPING};
    if (has_much_without_owner(search))
        TRY(scan_all(search, other_memory, claim_for_current));
    return spread(search, POINTER_INTERIOR);
}

struct error *block_owners_find(struct block_graph *graph, const struct heap *heap,
                                const GArray *other_memory, struct block_owner **owners)
{
    TRY(SCRATCH_NEW(*owners, graph->malloc->block_count + 1));
    if (graph->malloc->block_count == 0)
        return NULL;
    __attribute__((cleanup(search_clear))) struct search search = {graph, heap, *owners};
    TRY(SCRATCH_NEW(search.claimed_grades, graph->malloc->block_count));
    g_autoptr(GArray) statics = target_writable_segments(graph->target);
    mark_known_blocks(&search);
    TRY(scan_all(&search, statics, note_static));
    TRY(block_graph_link(graph, is_known, &search));
    TRY(scan_all(&search, statics, claim_for_static));
    block_id state = block_around(graph, heap->runtime_state);
    if (state != NO_BLOCK)
        TRY(grant(&search, (struct claim){state, {OWNER_RUNTIME}}));
    TRY(start_from_wrappers(&search, false));
    TRY(start_from_wrappers(&search, true));
    TRY(spread(&search, POINTER_OTHER));
    if (heap->any_object_may_wrap && has_much_without_owner(&search))
        TRY(start_from_all_objects(&search));
    TRY(spread(&search, POINTER_INTERIOR));
    return search_elsewhere(&search, other_memory);
}
