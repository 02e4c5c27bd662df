#include "core_reader/boehm/graph.h"

#include "core_reader/boehm/stacks.h"
#include "core_reader/native/c_memory.h"

void graph_clear(struct graph *graph)
{
    if (graph->classes)
        graph->gc->host->classes_destroy(graph->classes);
    g_clear_pointer(&graph->fibers, g_array_unref);
    scratch_clear(&graph->fiber_bits);
    g_clear_pointer(&graph->heap, heap_destroy);
    scratch_clear(&graph->blocks.all);
    scratch_clear(&graph->blocks.indices);
    for (size_t i = 0; i < graph->mutators->len; i++)
        g_array_unref(g_array_index(graph->mutators, struct mutator, i).stack);
    g_array_unref(graph->mutators);
    type_table_destroy(graph->types);
    g_hash_table_unref(graph->variable_types);
    g_array_unref(graph->object_types);
    scratch_clear(&graph->object_type_of);
}

object_id object_around(const struct graph *graph, address at, bool is_from_stack)
{
    const struct block *block = block_at(&graph->blocks, at);
    size_t slot = block ? slot_around(block, at) : 0;
    if (!block || slot >= block_slots(block))
        return NO_OBJECT;
    address start = block->start + slot * block->size;
    bool is_valid = at - start < BLOCK_SIZE
                        ? graph->valid_offsets[at - start]
                        : graph->has_interior_pointers && !block->ignores_off_page;
    return is_valid || is_from_stack ? heap_find(graph->heap, start) : NO_OBJECT;
}

static bool has_valid_marks(const struct graph *graph)
{
    for (size_t i = 0; i < graph->mutators->len; i++) {
        if (phase_of(graph->gc, g_array_index(graph->mutators, struct mutator, i).stack))
            return false;
    }
    return !gc_is_marking(graph->gc);
}

static bool may_push_other_roots(const struct gc *gc)
{
    address function = 0;
    if (!gc_variable(gc, "GC_push_other_roots", &function))
        target_request_debug_file(gc->target, gc->top_index);
    return !gc_variable(gc, "GC_push_other_roots", &function) ||
           (function && !is_in_libgc(gc->target, function));
}

static struct host_object describe_object(const void *context, object_id object)
{
    const struct graph *graph = context;
    address at = heap_address_of(graph->heap, object);
    const struct block *block = block_at(&graph->blocks, at);
    return (struct host_object){at, block->size, words_at(block, at), !block->descriptor};
}

struct error *graph_open(const struct gc *gc, struct snapshot *snapshot, struct graph *graph)
{
    *graph = (struct graph){.gc = gc,
                            .snapshot = snapshot,
                            .heap = heap_create(snapshot->parts & SNAPSHOT_PATHS),
                            .mutators = g_array_new(false, false, sizeof(struct mutator)),
                            .has_hidden_roots = may_push_other_roots(gc),
                            .types = type_table_create(),
                            .variable_types = g_hash_table_new(NULL, NULL),
                            .object_types = g_array_new(false, false, sizeof(struct object_type))};
    TRY(target_read(gc->target, gc->valid_offsets, graph->valid_offsets, BLOCK_SIZE));
    graph->has_interior_pointers = !memchr(graph->valid_offsets, 0, BLOCK_SIZE);
    TRY(blocks_read(gc, graph->heap, snapshot, &graph->blocks));
    threads_find(graph);
    graph->has_valid_marks = has_valid_marks(graph);
    TRY(free_lists_read(graph));
    TRY(objects_list(graph));
    TRY(typing_follow_variables(graph));
    if (gc->host)
        graph->classes = gc->host->classes_create(
            &(struct host_heap){gc->target, graph->heap, graph, describe_object});
    return typing_read_vtables(graph);
}

struct error *boehm_read_heap(const struct gc *gc, struct snapshot *snapshot)
{
    __attribute__((cleanup(graph_clear))) struct graph graph;
    TRY(graph_open(gc, snapshot, &graph));
    TRY(fibers_find(&graph));
    TRY(static_roots_scan(&graph));
    TRY(stack_roots_scan(&graph));
    TRY(fiber_roots_scan(&graph));
    TRY(references_scan(&graph));
    TRY(finalizer_roots_add(&graph));
    heap_end_refs(graph.heap);
    graph.heap->any_object_may_wrap = true;
    TRY(c_memory_add(gc->target, graph.heap, snapshot));
    if (target_info(gc->target)->is_core && graph.has_valid_marks && !graph.has_hidden_roots)
        TRY(zeroed_blocks_find(&graph));
    graph.heap->lacks_roots |= graph.has_hidden_roots;
    graph.heap->lacks_roots_of_old = graph.has_hidden_roots && graph.has_valid_marks;
    snapshot->heap = g_steal_pointer(&graph.heap);
    return NULL;
}
