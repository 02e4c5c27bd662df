#include "core_reader/ocaml/graph.h"

#include "core_reader/native/c_memory.h"
#include "core_reader/ocaml/libraries.h"
#include "core_reader/ocaml/snapshot.h"
#include "core_reader/ocaml/typed_modules.h"

void graph_warn(struct graph *graph, const char *what, struct error *error)
{
    snapshot_warn_roots(graph->snapshot, graph->heap, what, error);
}

struct error *graph_add_root(struct graph *graph, const struct holder *holder, uint64_t value)
{
    object_id object = pointer_resolve(graph, value, NULL);
    if (object == NO_OBJECT || (!holder->is_exact && graph->heap->flags[object] & OBJECT_IS_DEAD))
        return NULL;
    return heap_add_root(graph->heap, heap_add_holder(graph->heap, *holder), object);
}

struct error *graph_add_root_at(struct graph *graph, const struct holder *holder, address slot)
{
    struct fault fault = {.at = slot, .object = NO_OBJECT, .field = -1};
    TRY(target_read_word(graph->target, slot, &fault.word));
    pointer_resolve(graph, fault.word, &fault);
    if (fault.problem && holder->is_exact) {
        g_autofree char *text = g_strdup_printf("a root of %s %s", holder->name, fault.problem);
        fault.problem = intern_text(text);
        return heap_add_fault(graph->heap, fault);
    }
    return graph_add_root(graph, holder, fault.word);
}

static void drop_overlapping_regions(struct graph *graph)
{
    struct region *regions = (void *)graph->regions->data;
    guint kept = 0;
    for (size_t i = 0; i < graph->regions->len; i++) {
        if (!kept || regions[i].range.start >= regions[kept - 1].range.end)
            regions[kept++] = regions[i];
    }
    if (kept < graph->regions->len)
        graph_warn(graph, "the heap is incomplete", error_new("some of its parts overlap."));
    g_array_set_size(graph->regions, kept);
}

struct error *graph_create(const struct mutators *mutators, struct snapshot *snapshot,
                           struct graph **graph)
{
    struct graph *created = *graph = g_new0(struct graph, 1);
    created->mutators = mutators;
    created->ocaml = mutators->ocaml;
    created->target = mutators->ocaml->target;
    created->snapshot = snapshot;
    created->heap = heap_create(snapshot->parts & SNAPSHOT_PATHS);
    created->heap->origin_of = ocaml_origin_of;
    created->types = types_create(mutators->ocaml, created->heap);
    created->regions = g_array_new(false, false, sizeof(struct region));
    created->submodules = g_array_new(false, false, sizeof(struct submodule));
    created->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    created->buffers = g_hash_table_new(NULL, NULL);
    created->module_blocks = g_hash_table_new(NULL, NULL);
    created->ephemerons = g_hash_table_new(NULL, NULL);
    created->originals = g_hash_table_new(NULL, NULL);
    if (mutators->phase == IN_COMPACTION)
        return error_advise(
            error_new("the heap was being compacted, so its blocks cannot be told apart."),
            "The stats and stack commands say what triggered that.");
    TRY(blocks_find_dead_colour(created));
    graph_warn(created, "the heap is incomplete", regions_find(mutators, created->regions));
    range_sort(created->regions);
    drop_overlapping_regions(created);
    return NULL;
}

void graph_destroy(struct graph *graph)
{
    g_clear_pointer(&graph->heap, heap_destroy);
    types_destroy(graph->types);
    g_array_unref(graph->regions);
    g_array_unref(graph->submodules);
    g_hash_table_unref(graph->sites);
    g_hash_table_unref(graph->buffers);
    g_hash_table_unref(graph->module_blocks);
    g_hash_table_unref(graph->ephemerons);
    g_hash_table_unref(graph->originals);
    g_free(graph);
}

/* Catches a wrong layout, and a pool or chunk that was moving between two lists. */
static struct error *check_against_runtime(const struct graph *graph)
{
    const struct mutators *mutators = graph->mutators;
    if (!mutators->ocaml->version->has_domains)
        return chunks_check_size(mutators);
    uint64_t found = 0;
    for (size_t i = 0; i < graph->regions->len; i++) {
        const struct region *region = &g_array_index(graph->regions, struct region, i);
        if (region->kind != REGION_YOUNG)
            found += region->end_object - region->first_object;
    }
    struct heap_stats stats;
    TRY(shared_heap_stats(mutators, &stats));
    uint64_t expected = stats.pool_live_blocks + stats.large_blocks;
    if (found != expected)
        return error_new("it has %" PRIu64 " blocks where the runtime counts %" PRIu64 ".", found,
                         expected);
    return mutators->lacks_domains ? error_new("a domain was starting or ending.") : NULL;
}

static struct error *add_objects(struct graph *graph)
{
    struct error *first_error = NULL;
    for (size_t i = 0; i < graph->regions->len; i++) {
        struct region *region = &g_array_index(graph->regions, struct region, i);
        error_keep_first(&first_error, region_view(graph->target, region));
    }
    graph_warn(graph, "the heap is incomplete", first_error);
    for (size_t i = 0; i < graph->regions->len; i++)
        TRY(blocks_add(graph, &g_array_index(graph->regions, struct region, i)));
    if (!graph->heap->lacks_roots)
        graph_warn(graph, "the heap is incomplete", check_against_runtime(graph));
    if (graph->heap->lacks_roots && graph->ocaml->version->is_untested)
        return error_new("this untested version's heap is not laid out as gcwhy expects.");
    return heap_end_objects(graph->heap);
}

static struct error *add_c_memory(struct graph *graph)
{
    const struct mutators *mutators = graph->mutators;
    GArray *regions = graph->heap->regions;
    for (size_t i = 0; i < graph->regions->len; i++) {
        const struct region *region = &g_array_index(graph->regions, struct region, i);
        if (region->kind != REGION_YOUNG)
            g_array_append_val(regions, region->range);
    }
    for (size_t i = 0; i < mutators->domains->len; i++) {
        const struct domain *domain = domain_at(mutators, i);
        struct range young = {STATE_FIELD(domain, young_start), STATE_FIELD(domain, young_end)};
        if (young.start < young.end)
            g_array_append_val(regions, young);
        if (graph->ocaml->version->has_domains)
            g_array_append_val(graph->heap->stacks, (address){STATE_FIELD(domain, current_stack)});
    }
    /* OCaml 4 allows a pointer to C memory in any field. */
    graph->heap->any_object_may_wrap = !graph->ocaml->version->has_domains;
    if (graph->ocaml->version->has_domains)
        error_ignore(spare_pools_find(graph->ocaml, graph->heap->tables)); /* else unexplained */
    return c_memory_add(graph->target, graph->heap, graph->snapshot);
}

struct error *read_heap(const struct mutators *mutators, struct snapshot *snapshot)
{
    CLEANUP(graph) struct graph *graph = NULL;
    TRY(graph_create(mutators, snapshot, &graph));
    if (mutators->phase == IN_MINOR)
        graph_warn(
            graph, "the heap is incomplete",
            error_new("a minor collection was moving blocks and updating the references to them."));
    TRY(add_objects(graph));
    graph->typed_modules = typed_modules_of(mutators->ocaml);
    if (graph->typed_modules->warning)
        snapshot_warn(snapshot, SNAPSHOT_HEAP, error_new("%s", graph->typed_modules->warning));
    graph_warn(graph, "some globals are missing", module_roots_add(graph));
    runtime_roots_add(graph);
    stack_roots_add(graph);
    graph_warn(graph, "some ephemerons are missing", ephemerons_find(graph));
    TRY(fields_add_refs(graph));
    TRY(typed_heap_spread(graph));
    TRY(typed_heap_add_members(graph));
    heap_end_refs(graph->heap);
    TRY(add_c_memory(graph));
    snapshot->heap = g_steal_pointer(&graph->heap);
    return NULL;
}
