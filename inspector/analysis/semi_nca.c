#include "inspector/analysis/semi_nca.h"

#include "core_reader/base/progress.h"

enum { LOOK_AHEAD = 8 };

static const char TASK[] = "Finding the dominators";

/* The unions reuse arrays between phases, since their total size limits the size of a heap. */
struct search {
    struct junctions *graph;
    uint32_t count;
    uint32_t *junctions;
    uint32_t *semi; /* at first, the least candidate from the edges outside the depth-first tree */
    union {
        uint32_t *parents, *dominators;
    };
    union {
        uint32_t *nodes; /* each junction's node; 0 until it is visited */
        uint32_t *ancestors, *depths;
    };
    union {
        uint32_t *next_edges, *first_sources, *least_semi, *jumps;
    };
    uint32_t *sources; /* for each node, the higher-numbered nodes that refer to it */
    uint32_t source_count;
    uint64_t *visited; /* by junction; it fits the cache better than `nodes` */
    uint64_t *has_one_entry;
};

static void search_clear(struct search *search)
{
    scratch_clear(&search->junctions);
    scratch_clear(&search->semi);
    scratch_clear(&search->parents);
    scratch_clear(&search->nodes);
    scratch_clear(&search->next_edges);
    scratch_clear(&search->sources);
    scratch_clear(&search->visited);
    scratch_clear(&search->has_one_entry);
}

static inline uint32_t add_node(struct search *search, uint32_t junction, uint32_t parent)
{
    uint32_t node = search->count++;
    search->junctions[node] = junction;
    search->parents[node] = parent;
    search->semi[node] = node;
    return node;
}

/* The search waits for memory, so it prefetches what the next visits will read. */
static inline uint32_t enter(struct search *search, uint32_t junction, uint32_t parent)
{
    const struct junctions *graph = search->graph;
    uint32_t node = add_node(search, junction, parent);
    search->nodes[junction] = node;
    bitmap_add(search->visited, junction);
    uint32_t first = search->next_edges[node] = graph->first_edge[junction];
    for (uint32_t i = 0; i < MIN(graph->first_edge[junction + 1] - first, LOOK_AHEAD); i++)
        __builtin_prefetch(&graph->first_edge[graph->edges[first + i]]);
    return node;
}

/* An edge of the tree is turned back on its junction, so that only the other edges remain. */
static struct error *visit(struct search *search, uint32_t start, uint32_t holder_node)
{
    const struct junctions *graph = search->graph;
    for (uint32_t node = enter(search, start, holder_node); node != holder_node;) {
        uint32_t junction = search->junctions[node];
        uint32_t edge = search->next_edges[node];
        uint32_t end = graph->first_edge[junction + 1];
        while (edge < end && bitmap_has(search->visited, graph->edges[edge]))
            edge++;
        if (edge == end) {
            node = search->parents[node];
            continue;
        }
        if (end - edge > 2 * LOOK_AHEAD) {
            __builtin_prefetch(&graph->first_edge[graph->edges[edge + 2 * LOOK_AHEAD]]);
            __builtin_prefetch(&graph->edges[graph->first_edge[graph->edges[edge + LOOK_AHEAD]]]);
        }
        uint32_t next = graph->edges[edge];
        graph->edges[edge] = junction;
        search->next_edges[node] = edge + 1;
        node = enter(search, next, node);
        TRY(progress_step(TASK, node, 2 * (uint64_t)graph->count));
    }
    return NULL;
}

static struct error *visit_roots(struct search *search, bool are_exact)
{
    const struct heap *heap = search->graph->heap;
    uint32_t holder_node = add_node(search, IS_HOLDER, 0);
    for (size_t i = 0; i < heap->root_count; i++) {
        struct root root = heap->roots[i];
        if (heap_holder(heap, root.holder)->is_exact != are_exact ||
            !bitmap_has(search->graph->is_junction, root.object))
            continue;
        if (search->junctions[holder_node] != (IS_HOLDER | root.holder) || !holder_node)
            holder_node = add_node(search, IS_HOLDER | root.holder, 0);
        uint32_t junction = junction_number(search->graph, root.object);
        uint32_t node = search->nodes[junction];
        /* The semidominator of a holder's node is node 0, since nothing else points to it. */
        if (node)
            search->semi[node] = MIN(search->semi[node], node > holder_node ? holder_node : 0);
        else
            TRY(visit(search, junction, holder_node));
    }
    return NULL;
}

/* Replaces each edge's junction with its node. An edge to a higher node is itself a candidate for
 * that node's semidominator. An edge to a lower node is counted, and later listed in `sources`. */
static void count_sources(struct search *search)
{
    const struct junctions *graph = search->graph;
    uint32_t edge_count = graph->first_edge[graph->count];
    for (uint32_t edge = 0; edge < edge_count; edge++)
        graph->edges[edge] = search->nodes[graph->edges[edge]];
    memset(search->first_sources, 0, search->count * sizeof *search->first_sources);
    for (uint32_t junction = 0; junction < graph->count; junction++) {
        uint32_t from = search->nodes[junction];
        for (uint32_t edge = graph->first_edge[junction];
             from && edge < graph->first_edge[junction + 1]; edge++) {
            uint32_t to = graph->edges[edge];
            uint32_t later = graph->edges[MIN(edge + 2 * LOOK_AHEAD, edge_count - 1)];
            __builtin_prefetch(&search->semi[later]);
            __builtin_prefetch(&search->first_sources[later]);
            search->semi[to] = MIN(search->semi[to], from);
            search->first_sources[to] += to < from;
        }
    }
}

static struct error *list_sources(struct search *search)
{
    const struct junctions *graph = search->graph;
    count_sources(search);
    for (uint32_t node = 0; node < search->count; node++) {
        search->source_count += search->first_sources[node];
        search->first_sources[node] = search->source_count;
    }
    TRY(SCRATCH_NEW(search->sources, search->source_count));
    for (uint32_t junction = 0; junction < graph->count; junction++) {
        uint32_t from = search->nodes[junction];
        for (uint32_t edge = graph->first_edge[junction]; edge < graph->first_edge[junction + 1];
             edge++) {
            if (graph->edges[edge] < from)
                search->sources[--search->first_sources[graph->edges[edge]]] = from;
        }
    }
    return progress_report(TASK, 1, 2);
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
        bitmap_add_if(search->has_one_entry, node, semi >= node);
        search->semi[node] = search->least_semi[node] = MIN(semi, search->parents[node]);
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

static struct error *allocate(struct search *search)
{
    size_t size = (size_t)search->graph->count + search->graph->heap->holders->len + 1;
    TRY(SCRATCH_NEW(search->junctions, size));
    TRY(SCRATCH_NEW(search->semi, size));
    TRY(SCRATCH_NEW(search->parents, size));
    TRY(SCRATCH_NEW(search->nodes, size));
    TRY(SCRATCH_NEW(search->next_edges, size));
    TRY(SCRATCH_NEW(search->visited, bitmap_words(size)));
    return SCRATCH_NEW(search->has_one_entry, bitmap_words(size));
}

struct error *semi_nca(struct junctions *graph, bool are_exact, struct dominator_tree *tree)
{
    __attribute__((cleanup(search_clear))) struct search search = {graph};
    TRY(allocate(&search));
    TRY(visit_roots(&search, are_exact));
    TRY(list_sources(&search));
    scratch_clear(&graph->first_edge);
    scratch_clear(&graph->edges);
    TRY(find_semidominators(&search));
    find_dominators(&search);
    *tree = (struct dominator_tree){search.count, g_steal_pointer(&search.junctions),
                                    g_steal_pointer(&search.dominators),
                                    g_steal_pointer(&search.has_one_entry)};
    return NULL;
}

void dominator_tree_clear(struct dominator_tree *tree)
{
    scratch_clear(&tree->junctions);
    scratch_clear(&tree->dominators);
    scratch_clear(&tree->has_one_entry);
}
