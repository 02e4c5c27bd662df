#include "core_reader/ruby/graph.h"

#include "core_reader/base/progress.h"
#include "core_reader/native/c_memory.h"
#include "core_reader/ruby/pages.h"
#include "core_reader/ruby/reader.h"

static void graph_clear(struct graph *graph)
{
    g_clear_pointer(&graph->heap, heap_destroy);
    g_clear_pointer(&graph->error, error_destroy);
    g_array_unref(graph->pages);
    g_hash_table_unref(graph->root_contexts);
    g_hash_table_unref(graph->unscanned);
    g_hash_table_unref(graph->owners);
    g_hash_table_unref(graph->scanned_chunks);
    g_hash_table_unref(graph->labels);
    g_hash_table_unref(graph->key_labels);
    g_hash_table_unref(graph->variables);
    g_hash_table_unref(graph->members);
    g_hash_table_unref(graph->decoders);
    g_clear_pointer(&graph->code_names, g_hash_table_unref);
    g_clear_pointer(&graph->method_names, g_hash_table_unref);
}

static struct error *add_refs(struct graph *graph, const struct object *object)
{
    struct heap *heap = graph->heap;
    uint64_t external_size = object_add_refs(graph, object);
    if (G_UNLIKELY(!succeeded(vm_take_failure(graph->vm))))
        TRY(heap_add_fault(heap, (struct fault){.at = object->at,
                                                .object = graph->current,
                                                .field = -1,
                                                .problem = "what it points to cannot be read",
                                                .hides_objects = true}));
    else if (external_size)
        TRY(heap_add_external(heap, (struct external){graph->current, .size = external_size}));
    if (external_size)
        TRY(object_add_buffers(graph, object));
    TRY(object_add_wrapper(graph, object));
    return g_steal_pointer(&graph->error);
}

static struct error *add_all_refs(struct graph *graph)
{
    struct heap *heap = graph->heap;
    const struct page *page = (void *)graph->pages->data;
    for (object_id object = 0; object < heap->count; object++) {
        TRY(progress_step("Finding the references", object, heap->count));
        address at = heap_address_of(heap, object);
        while (at >= page->slots.end)
            page++;
        const unaligned_word *words = page->words + (at - page->slots.start) / WORD;
        graph->current = object;
        heap_begin_refs(heap, object);
        TRY(add_refs(graph, &(struct object){at, *words, words, page->slot_size}));
    }
    return NULL;
}

/* Up to 3.2, small young buffers come from one arena. Its static struct begins with a pointer to
 * the block in use, and ends with the arena's address and the number of blocks taken from it. */
static void add_transient_heap(struct graph *graph)
{
    enum { BLOCK_SIZE = 32 << 10, BLOCKS = 1024, ARENA = 56, BLOCKS_TAKEN = 64 };
    const GArray *pointers = vm_static_pointers(graph->vm);
    for (size_t i = 0; i < pointers->len; i++) {
        struct static_pointer arena = g_array_index(pointers, struct static_pointer, i);
        uint64_t used = vm_peek_word(graph->vm, arena.at - ARENA) - arena.to;
        uint32_t taken = (uint32_t)vm_peek_word(graph->vm, arena.at - ARENA + BLOCKS_TAKEN);
        if (arena.to % SMALLEST_PAGE == 0 && used % BLOCK_SIZE == 0 && used / BLOCK_SIZE < taken &&
            taken <= BLOCKS)
            range_append(graph->heap->tables,
                         (struct range){arena.to, arena.to + (uint64_t)taken * BLOCK_SIZE});
    }
}

static struct error *add_c_memory(struct graph *graph)
{
    uint64_t page_size = graph->vm->layout->space.page_size;
    for (size_t i = 0; i < graph->pages->len; i++) {
        address start = g_array_index(graph->pages, struct page, i).slots.start & -page_size;
        g_array_append_val(graph->heap->regions, ((struct range){start, start + page_size}));
    }
    if (graph->vm->layout->value.has_transient_heap)
        add_transient_heap(graph);
    graph->heap->runtime_state = graph->vm->at;
    graph->heap->has_sampled_buffers = true;
    return c_memory_add(graph->vm->target, graph->heap, graph->snapshot);
}

static struct error *check_readable(struct vm *vm)
{
    if (space_has(vm, SPACE_IS_COMPACTING))
        return error_advise(error_new("the heap was being compacted, so references lead to where "
                                      "objects no longer are."),
                            "The stats command says what triggered that.");
    vm_static(vm, STATIC_SYMBOLS);
    if (vm->layout->has_shapes)
        vm_static(vm, STATIC_SHAPES);
    return error_context(vm_take_failure(vm), "the heap cannot be read");
}

struct error *ruby_read_heap(struct vm *vm, struct snapshot *snapshot)
{
    TRY(check_readable(vm));
    __attribute__((cleanup(graph_clear))) struct graph graph = {
        .vm = vm,
        .snapshot = snapshot,
        .heap = heap_create(snapshot->parts & SNAPSHOT_PATHS),
        .pages = g_array_new(false, false, sizeof(struct page)),
        .root_contexts = g_hash_table_new(NULL, NULL),
        .has_glibc_malloc = malloc_block_size(vm, vm->space) > vm->layout->space.count,
        .unscanned = g_hash_table_new(NULL, NULL),
        .owners = g_hash_table_new(NULL, NULL),
        .scanned_chunks = g_hash_table_new(NULL, NULL),
        .labels = g_hash_table_new(NULL, NULL),
        .key_labels = g_hash_table_new(NULL, NULL),
        .variables = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .members = g_hash_table_new(NULL, NULL),
        .decoders = g_hash_table_new(NULL, NULL),
    };
    TRY(census_add_objects(&graph));
    constant_roots_add(&graph);
    vm_roots_add(&graph);
    TRY(g_steal_pointer(&graph.error));
    TRY(add_all_refs(&graph));
    heap_clear_flags(graph.heap, IS_NAMED_MODULE);
    TRY(add_c_memory(&graph));
    if (snapshot->parts & SNAPSHOT_ALLOCATIONS)
        TRY(traced_lines_add(&graph));
    heap_end_refs(graph.heap);
    snapshot->heap = g_steal_pointer(&graph.heap);
    return NULL;
}
