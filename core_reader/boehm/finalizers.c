/* Adds the objects that have finalizers as roots. Such an object outlives its last reference by a
 * collection. But an ordered finalizer waits until no object with such a finalizer leads to its
 * object, so libgc never frees one that leads to itself. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"
#include "core_reader/target/instructions.h"

static const struct holder WAITING_HOLDER = {"finalizer", "what waits for its finalizer"};
static const struct holder CYCLE_HOLDER = {"finalizer", FINALIZER_CYCLES, .is_exact = true};

/* An object's state in the search: 0 until it is visited, then its position in `stack` plus one,
 * and at last one of these. */
#define IS_LIVE UINT32_MAX
#define IS_IN_CYCLE (UINT32_MAX - 1)
#define IS_IN_NO_CYCLE (UINT32_MAX - 2)

/* An entry of libgc's table. Its marker is the function that implements the kind of ordering. */
struct finalizer {
    uint64_t hidden_object, next, function, data, object_size, marker;
};

struct visit {
    object_id object;
    uint32_t next_ref, lowest;
};

struct search {
    struct graph *graph;
    GArray *ordered, *ignoring_self; /* the code of the functions that register each kind */
    uint32_t *states;                /* by object; NULL until the first ordered finalizer */
    object_id *stack;
    struct visit *visits;
    uint32_t stack_size, visit_count;
};

static void search_clear(struct search *search)
{
    g_array_unref(search->ordered);
    g_array_unref(search->ignoring_self);
    scratch_clear(&search->states);
    scratch_clear(&search->stack);
    scratch_clear(&search->visits);
}

static void push_live(struct search *search, object_id object)
{
    if (!search->states[object])
        search->stack[search->stack_size++] = object;
    search->states[object] = IS_LIVE;
}

/* Marks what the program reaches. A cycle that it still uses belongs to its own holder. */
static struct error *mark_live(struct search *search)
{
    const struct heap *heap = search->graph->heap;
    TRY(SCRATCH_NEW(search->states, heap->count));
    TRY(SCRATCH_NEW(search->stack, heap->count));
    TRY(SCRATCH_NEW(search->visits, heap->count));
    for (size_t i = 0; i < heap->root_count; i++) {
        if (!g_str_equal(heap_holder(heap, heap->roots[i].holder)->kind, WAITING_HOLDER.kind))
            push_live(search, heap->roots[i].object);
    }
    for (uint32_t done = 0; search->stack_size; done++) {
        TRY(progress_step("Finding cycles of finalizers", done, heap->count));
        object_id object = search->stack[--search->stack_size];
        for (uint32_t i = heap->first_ref[object]; i < heap->first_ref[object + 1]; i++)
            push_live(search, heap->refs[i]);
    }
    return NULL;
}

static int compare_indices(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static bool is_guess(const struct heap *heap, uint32_t ref)
{
    return heap->guess_count &&
           bsearch(&ref, heap->guesses, heap->guess_count, sizeof ref, compare_indices);
}

static void begin_visit(struct search *search, object_id object)
{
    search->stack[search->stack_size++] = object;
    search->states[object] = search->stack_size;
    search->visits[search->visit_count++] =
        (struct visit){object, search->graph->heap->first_ref[object], search->stack_size};
}

static void end_visit(struct search *search)
{
    struct visit visit = search->visits[--search->visit_count];
    if (visit.lowest < search->states[visit.object]) {
        struct visit *parent = &search->visits[search->visit_count - 1];
        parent->lowest = MIN(parent->lowest, visit.lowest);
        return;
    }
    uint32_t state = search->stack_size > visit.lowest ? IS_IN_CYCLE : IS_IN_NO_CYCLE;
    while (search->stack_size >= visit.lowest)
        search->states[search->stack[--search->stack_size]] = state;
}

/* Tarjan's algorithm for strongly connected components, without recursion. */
static void find_cycles_from(struct search *search, object_id start)
{
    const struct heap *heap = search->graph->heap;
    if (!search->states[start])
        begin_visit(search, start);
    while (search->visit_count) {
        struct visit *visit = &search->visits[search->visit_count - 1];
        uint32_t ref = visit->next_ref++;
        if (ref == heap->first_ref[visit->object + 1])
            end_visit(search);
        else if (is_guess(heap, ref))
            continue;
        else if (search->states[heap->refs[ref]])
            visit->lowest = MIN(visit->lowest, search->states[heap->refs[ref]]);
        else
            begin_visit(search, heap->refs[ref]);
    }
}

/* The graph leaves out an object's references to itself. */
static bool points_to_itself(const struct graph *graph, object_id object)
{
    address at = heap_address_of(graph->heap, object);
    const struct block *block = block_at(&graph->blocks, at);
    const unaligned_word *words = block->kind == KIND_NORMAL ? words_at(block, at) : NULL;
    for (size_t i = 0; words && i < MIN(block->size, block->descriptor) / WORD; i++) {
        if (object_held_by(graph, words[i], false) == object)
            return true;
    }
    return false;
}

/* The markers have no symbols in a stripped libgc, but each registering function names its own. */
static bool refers_to(const GArray *code, address marker)
{
    for (size_t i = 0; i < code->len; i++) {
        if (g_array_index(code, struct instruction, i).target == marker)
            return true;
    }
    return false;
}

/* Adds a root if the words at `at` are an entry of the table of finalizers. */
static struct error *add_entry(struct search *search, const struct block *block, address at)
{
    struct graph *graph = search->graph;
    struct heap *heap = graph->heap;
    struct target *target = graph->gc->target;
    struct finalizer entry;
    memcpy(&entry, words_at(block, at), sizeof entry);
    object_id object = heap_find(heap, ~entry.hidden_object);
    if (object == NO_OBJECT || entry.object_size > heap_size_of(heap, object) ||
        target_module_path(target, entry.marker) !=
            target_module_path(target, graph->gc->top_index))
        return NULL;
    bool counts_self = refers_to(search->ordered, entry.marker);
    bool is_ordered = counts_self || refers_to(search->ignoring_self, entry.marker);
    bool is_leak = false;
    object_id record = heap_find(heap, at);
    if (is_ordered && record != NO_OBJECT && !graph->has_hidden_roots && !heap->lacks_roots) {
        TRY(search->states ? NULL : mark_live(search));
        find_cycles_from(search, object);
        uint32_t state = search->states[object];
        /* The entry of a finalizer that was removed stays in the heap as garbage. */
        is_leak = search->states[record] == IS_LIVE && state != IS_LIVE &&
                  (state == IS_IN_CYCLE || (counts_self && points_to_itself(graph, object)));
    }
    return heap_add_root(heap, heap_add_holder(heap, is_leak ? CYCLE_HOLDER : WAITING_HOLDER),
                         object);
}

struct error *finalizer_roots_add(struct graph *graph)
{
    __attribute__((cleanup(search_clear))) struct search search = {
        graph, instructions_of(graph->gc->target, "GC_register_finalizer"),
        instructions_of(graph->gc->target, "GC_register_finalizer_ignore_self")};
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct block *block = &graph->blocks.all[i];
        if (block->kind != KIND_NORMAL || !block->words || block->size < sizeof(struct finalizer) ||
            block->size > sizeof(struct finalizer) + GRANULE)
            continue;
        for (size_t slot = 0; slot < block_slots(block); slot++) {
            if (!slot_set_has(&block->free, slot))
                TRY(add_entry(&search, block, block->start + slot * block->size));
        }
    }
    return NULL;
}
