/* Dominators by semi-NCA, from Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice".
 * Nodes are numbered depth first. Node 0 points to a node per holder, which points to its roots. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/progress.h"
#include "inspector/analysis/bitmap.h"

#define IS_HOLDER (1U << 31)

enum { LOOK_AHEAD = 8, GROUP = 64, BATCH = 128 };

static const char TASK[] = "Finding the dominators";

/* The unions reuse arrays between phases, since their total size limits the size of a heap. */
struct search {
    struct heap *heap;
    uint32_t count;
    uint32_t first_uncertain;
    uint32_t *objects; /* each node's object, or IS_HOLDER plus a holder's index */
    uint32_t *semi;
    union {
        uint32_t *parents, *dominators;
    };
    union {
        uint32_t *nodes; /* each object's node; 0 until it is visited */
        uint32_t *ancestors, *depths;
    };
    union {
        uint32_t *next_refs, *first_sources, *least_semi, *jumps;
    };
    uint32_t *sources; /* for each node, the higher-numbered nodes that refer to it */
    uint32_t source_count;
    uint64_t *visited;
    uint64_t *has_other_refs; /* objects with references outside the depth-first tree */
    uint32_t *group_refs;     /* first_ref of every GROUP-th object */
};

static void search_clear(struct search *search)
{
    scratch_clear(&search->objects);
    scratch_clear(&search->semi);
    scratch_clear(&search->parents);
    scratch_clear(&search->nodes);
    scratch_clear(&search->next_refs);
    scratch_clear(&search->sources);
    scratch_clear(&search->visited);
    scratch_clear(&search->has_other_refs);
    scratch_clear(&search->group_refs);
}

static inline uint32_t add_node(struct search *search, uint32_t object, uint32_t parent)
{
    uint32_t node = search->count++;
    search->objects[node] = object;
    search->parents[node] = search->semi[node] = parent;
    return node;
}

/* Prefetches all that a visit reads, since the search is bound by memory latency. group_refs
 * estimates where the object's references are, without waiting for first_ref. */
static PREFETCHING void fetch(const struct search *search, object_id object)
{
    const struct heap *heap = search->heap;
    const uint32_t *group = &search->group_refs[object / GROUP];
    __builtin_prefetch(&heap->first_ref[object]);
    __builtin_prefetch(
        &heap->refs[group[0] + (uint64_t)(group[1] - group[0]) * (object % GROUP) / GROUP]);
}

static inline uint32_t enter(struct search *search, object_id object, uint32_t parent)
{
    uint32_t node = add_node(search, object, parent);
    search->nodes[object] = node;
    bitmap_add(search->visited, object);
    const struct heap *heap = search->heap;
    uint32_t first = search->next_refs[node] = heap->first_ref[object];
    for (uint32_t i = 0; i < MIN(heap->first_ref[object + 1] - first, LOOK_AHEAD); i++)
        fetch(search, heap->refs[first + i]);
    return node;
}

static struct error *visit(struct search *search, object_id start, uint32_t holder_node)
{
    const struct heap *heap = search->heap;
    for (uint32_t node = enter(search, start, holder_node); node != holder_node;) {
        object_id object = search->objects[node];
        uint32_t ref = search->next_refs[node];
        uint32_t end = heap->first_ref[object + 1];
        for (; ref < end && bitmap_has(search->visited, heap->refs[ref]); ref++)
            bitmap_add(search->has_other_refs, object);
        if (ref == end) {
            node = search->parents[node];
            continue;
        }
        search->next_refs[node] = ref + 1;
        if (end - ref > LOOK_AHEAD)
            fetch(search, heap->refs[ref + LOOK_AHEAD]);
        node = enter(search, heap->refs[ref], node);
        TRY(progress_step(TASK, node, 2 * (uint64_t)heap->count));
    }
    return NULL;
}

static struct error *visit_roots(struct search *search, bool are_exact)
{
    const struct heap *heap = search->heap;
    uint32_t holder_node = 0;
    for (size_t i = 0; i < heap->root_count; i++) {
        struct root root = heap->roots[i];
        if (heap_holder(heap, root.holder)->is_exact != are_exact)
            continue;
        if (search->objects[holder_node] != (IS_HOLDER | root.holder) || !holder_node)
            holder_node = add_node(search, IS_HOLDER | root.holder, 0);
        uint32_t node = search->nodes[root.object];
        /* The semidominator of a holder's node is node 0, since nothing else points to it. */
        if (node)
            search->semi[node] = MIN(search->semi[node], node > holder_node ? holder_node : 0);
        else
            TRY(visit(search, root.object, holder_node));
    }
    return NULL;
}

/* Numbers the nodes depth first. Without conditional references, this also finds reachability. */
static struct error *number_nodes(struct search *search)
{
    struct heap *heap = search->heap;
    bool has_conditions = heap->condition_count > 0;
    if (has_conditions)
        TRY(reach_compute(heap, NULL));
    roots_sort(heap);
    add_node(search, IS_HOLDER, 0);
    TRY(visit_roots(search, true));
    if (!has_conditions)
        TRY(reach_compute(heap, search->visited));
    for (object_id object = 0; object < heap->count; object++) {
        if (!(heap->flags[object] & OBJECT_IS_REACHED))
            bitmap_add(search->visited, object);
    }
    search->first_uncertain = search->count;
    return visit_roots(search, false);
}

/* References are processed in batches, so that their cache misses overlap. */
struct batch {
    bool is_counting;
    size_t count;
    uint32_t from[BATCH], to[BATCH]; /* `to` is an object at first */
};

/* A reference to a higher node is itself a candidate for that node's semidominator. A reference to
 * a lower node is counted in the first pass, and stored in `sources` in the second. */
static void take_batch(struct search *search, struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        batch->to[i] = search->nodes[batch->to[i]];
    for (size_t i = 0; i < batch->count; i++)
        __builtin_prefetch(
            &(batch->to[i] > batch->from[i] ? search->semi : search->first_sources)[batch->to[i]]);
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t from = batch->from[i];
        uint32_t to = batch->to[i];
        if (to < (from < search->first_uncertain ? 1 : search->first_uncertain))
            continue;
        if (to > from && batch->is_counting)
            search->semi[to] = MIN(search->semi[to], from);
        else if (to < from && batch->is_counting)
            search->first_sources[to]++;
        else if (to < from)
            search->sources[--search->first_sources[to]] = from;
    }
    batch->count = 0;
}

static struct error *take_other_refs(struct search *search, bool is_counting)
{
    const struct heap *heap = search->heap;
    struct batch batch = {is_counting};
    for (object_id object = 0; object < heap->count; object++) {
        if (!bitmap_has(search->has_other_refs, object))
            continue;
        for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++) {
            batch.from[batch.count] = search->nodes[object];
            batch.to[batch.count++] = heap->refs[ref];
            if (batch.count == BATCH)
                take_batch(search, &batch);
        }
    }
    take_batch(search, &batch);
    return progress_report(TASK, 1, 2);
}

static struct error *list_sources(struct search *search)
{
    memset(search->first_sources, 0, search->count * sizeof *search->first_sources);
    TRY(take_other_refs(search, true));
    for (uint32_t node = 0; node < search->count; node++) {
        search->source_count += search->first_sources[node];
        search->first_sources[node] = search->source_count;
    }
    TRY(SCRATCH_NEW(search->sources, search->source_count));
    return take_other_refs(search, false);
}

/* The least semidominator of a node and its ancestors above `limit`, with path halving. */
static inline uint32_t least_semi_above(struct search *search, uint32_t node, uint32_t limit)
{
    uint32_t least = UINT32_MAX;
    for (; node > limit; node = search->ancestors[node]) {
        uint32_t ancestor = search->ancestors[node];
        if (ancestor > limit) {
            search->least_semi[node] = MIN(search->least_semi[node], search->least_semi[ancestor]);
            search->ancestors[node] = search->ancestors[ancestor];
        }
        least = MIN(least, search->least_semi[node]);
    }
    return least;
}

static struct error *find_semidominators(struct search *search)
{
    uint32_t end = search->source_count;
    for (uint32_t node = search->count - 1; node > 0; node--) {
        TRY(progress_step(TASK, 2 * (uint64_t)search->count - node, 2 * (uint64_t)search->count));
        uint32_t semi = search->semi[node];
        for (uint32_t first = search->first_sources[node]; end > first;) {
            if (end > LOOK_AHEAD) {
                __builtin_prefetch(&search->ancestors[search->sources[end - LOOK_AHEAD]]);
                __builtin_prefetch(&search->least_semi[search->sources[end - LOOK_AHEAD]]);
            }
            uint32_t candidate = least_semi_above(search, search->sources[--end], node);
            semi = MIN(semi, candidate);
        }
        search->semi[node] = search->least_semi[node] = semi;
        search->ancestors[node] = search->parents[node];
    }
    return NULL;
}

/* A node's dominator is the nearest dominator of its parent that is not above its semidominator.
 * Single steps would take quadratic time on long lists, so each node also has a skew-binary jump
 * pointer. */
static void find_dominators(struct search *search)
{
    uint32_t *jumps = search->jumps;
    uint32_t *depths = search->depths;
    jumps[0] = depths[0] = 0;
    for (uint32_t node = 1; node < search->count; node++) {
        uint32_t semi = search->semi[node];
        uint32_t found = search->parents[node];
        while (found > semi)
            found = jumps[found] >= semi ? jumps[found] : search->dominators[found];
        search->dominators[node] = found;
        depths[node] = depths[found] + 1;
        uint32_t jump = jumps[found];
        bool is_even = depths[found] - depths[jump] == depths[jump] - depths[jumps[jump]];
        jumps[node] = is_even ? jumps[jump] : found;
    }
}

static uint32_t holder_of_node(const struct search *search, const uint32_t *holders, uint32_t node)
{
    uint32_t object = search->objects[node];
    if (object & IS_HOLDER)
        return object & ~IS_HOLDER;
    return search->dominators[node] ? holders[search->dominators[node]] : IS_SHARED | object;
}

static void store_results(struct search *search)
{
    struct heap *heap = search->heap;
    uint32_t *holders = search->semi;
    heap->dominators = g_steal_pointer(&search->depths);
    heap->holder_of = g_steal_pointer(&search->jumps);
    for (uint32_t node = 1; node < search->count; node++) {
        uint32_t object = search->objects[node];
        uint32_t dominator = search->objects[search->dominators[node]];
        holders[node] = holder_of_node(search, holders, node);
        if (!(object & IS_HOLDER)) {
            heap->dominators[object] = dominator & IS_HOLDER ? NO_OBJECT : dominator;
            heap->holder_of[object] = holders[node];
        }
    }
    heap->dominators_first = g_steal_pointer(&search->objects);
    for (uint32_t node = 1, kept = 0; node < search->count; node++) {
        if (!(heap->dominators_first[node] & IS_HOLDER))
            heap->dominators_first[kept++] = heap->dominators_first[node];
    }
}

static struct error *allocate(struct search *search)
{
    const struct heap *heap = search->heap;
    size_t size = (size_t)heap->count + heap->holders->len + 2; /* node 0, and the unknown holder */
    TRY(SCRATCH_NEW(search->objects, size));
    TRY(SCRATCH_NEW(search->semi, size));
    TRY(SCRATCH_NEW(search->parents, size));
    TRY(SCRATCH_NEW(search->nodes, size));
    TRY(SCRATCH_NEW(search->next_refs, size));
    TRY(SCRATCH_NEW(search->visited, bitmap_words(heap->count)));
    TRY(SCRATCH_NEW(search->has_other_refs, bitmap_words(heap->count)));
    size_t groups = heap->count / GROUP + 2;
    TRY(SCRATCH_NEW(search->group_refs, groups));
    for (size_t i = 0; i < groups; i++)
        search->group_refs[i] = heap->first_ref[MIN(i * GROUP, heap->count)];
    return NULL;
}

struct error *dominators_compute(struct heap *heap)
{
    __attribute__((cleanup(search_clear))) struct search search = {heap};
    TRY(allocate(&search));
    TRY(number_nodes(&search));
    TRY(list_sources(&search));
    TRY(find_semidominators(&search));
    find_dominators(&search);
    store_results(&search);
    return NULL;
}
