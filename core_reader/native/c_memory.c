#include "core_reader/native/c_memory.h"

/* A debugger cannot tell which pages are in use, and searching a larger mapping takes too long. */
static const uint64_t largest_searched_mapping = UINT64_C(4) << 30;

static void c_memory_clear(struct c_memory *memory)
{
    g_array_unref(memory->resident);
    g_clear_pointer(&memory->malloc, malloc_heap_destroy);
    block_graph_clear(&memory->graph);
    scratch_clear(&memory->owners);
}

static GArray *possibly_resident(struct target *target)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct range));
    const GArray *mappings = target_mappings(target);
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!mapping->is_guard && mapping->end - mapping->start <= largest_searched_mapping)
            range_append(ranges, (struct range){mapping->start, mapping->end});
    }
    return ranges;
}

static void describe_malloc(const struct malloc_heap *malloc, struct memory_parts *parts)
{
    parts->allocator = malloc->allocator;
    if (!malloc->is_read)
        return;
    parts->malloc_total_used = (int64_t)malloc->used_size;
    parts->malloc_total_free = (int64_t)malloc->free_size;
    parts->malloc_retained = malloc->retained_size;
    for (size_t i = 0; i < malloc->arenas->len; i++) {
        const struct malloc_arena *arena = &g_array_index(malloc->arenas, struct malloc_arena, i);
        struct arena_sizes sizes = {(int64_t)arena->used_size, (int64_t)arena->free_size, -1};
        g_array_append_val(parts->arenas, sizes);
    }
}

/* Lets the sample of a block count for the object that owns the block. */
static struct error *list_as_buffers(const struct c_memory *memory)
{
    for (size_t i = 0; i < memory->malloc->block_count; i++) {
        if (memory->owners[i].kind == OWNER_OBJECT)
            TRY(heap_add_owned_buffer(memory->heap,
                                      (struct owned_buffer){memory->malloc->blocks[i].start,
                                                            (object_id)memory->owners[i].which}));
    }
    return NULL;
}

struct error *c_memory_add(struct target *target, struct heap *heap, struct snapshot *snapshot)
{
    const struct residence *residence = target_residence(target);
    __attribute__((cleanup(c_memory_clear))) struct c_memory memory = {
        target, heap, residence,
        residence ? g_array_ref(residence->used_pages) : possibly_resident(target)};
    range_sort(heap->regions);
    TRY(malloc_heap_read(target, memory.resident, heap->regions, &memory.malloc));
    snapshot_warn(
        snapshot, SNAPSHOT_HEAP,
        error_context(g_steal_pointer(&memory.malloc->warning), "some C memory is missing"));
    describe_malloc(memory.malloc, &snapshot->memory);
    TRY(block_graph_init(&memory.graph, target, memory.malloc, memory.resident));
    g_autoptr(GArray) other_memory = c_memory_unknown_ranges(&memory);
    TRY(block_owners_find(&memory.graph, heap, other_memory, &memory.owners));
    if (residence)
        TRY(c_memory_split(&memory, &snapshot->memory));
    TRY(c_memory_charge(&memory, &snapshot->memory.estimated_size));
    if (snapshot->parts & SNAPSHOT_ALLOCATIONS && heap->has_sampled_buffers)
        return list_as_buffers(&memory);
    scratch_clear(&heap->owned_buffers);
    heap->owned_buffer_count = 0;
    return NULL;
}
