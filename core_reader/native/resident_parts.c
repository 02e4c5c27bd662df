/* Splits resident memory into parts. The inner ones come first: a runtime may take its heap and its
 * objects' buffers from malloc, and malloc's areas may lie in any mapping. */
#include "core_reader/native/c_memory.h"

#include "core_reader/native/resident_map.h"

enum { LARGEST_GUARD = 64 << 10, LARGEST_GUESSED_STACK = 16 << 20 };

static const struct mapping *mapping_at(const GArray *mappings, size_t index)
{
    return &g_array_index(mappings, struct mapping, index);
}

static struct range range_of(const struct mapping *mapping)
{
    return (struct range){mapping->start, mapping->end};
}

static bool is_anonymous(const struct mapping *mapping)
{
    return !mapping->path || mapping_is_huge_pages(mapping);
}

/* The stacks of fibers, and those that glibc keeps for new threads, lie above a guard page. */
static bool follows_guard(const GArray *mappings, size_t index)
{
    const struct mapping *below = index ? mapping_at(mappings, index - 1) : NULL;
    return below && below->is_guard && is_anonymous(below) &&
           below->end == mapping_at(mappings, index)->start &&
           below->end - below->start <= LARGEST_GUARD &&
           mapping_at(mappings, index)->end - below->end <= LARGEST_GUESSED_STACK;
}

/* Of struct range. They may overlap, and may cover memory that belongs to an inner part. */
static GArray *list_stacks(struct target *target)
{
    GArray *stacks = g_array_new(false, false, sizeof(struct range));
    const GArray *threads = target_threads(target);
    for (size_t i = 0; i < threads->len; i++) {
        const struct thread *thread = &g_array_index(threads, struct thread, i);
        /* A thread that runs a fiber has its thread pointer on its own stack still. */
        address places[] = {thread->registers.sp, thread->registers.thread_pointer};
        for (size_t k = 0; k < G_N_ELEMENTS(places); k++) {
            if (target_is_own_stack(target, thread, places[k]))
                range_append(stacks, target_stack_at(target, thread, places[k]));
        }
    }
    range_append(stacks, target_main_stack(target));
    const GArray *mappings = target_mappings(target);
    for (size_t i = 0; i < mappings->len; i++) {
        if (is_anonymous(mapping_at(mappings, i)) && follows_guard(mappings, i))
            range_append(stacks, range_of(mapping_at(mappings, i)));
    }
    return stacks;
}

static void append_ranges(GArray *ranges, const GArray *structs)
{
    size_t step = g_array_get_element_size((GArray *)structs);
    for (size_t i = 0; i < structs->len; i++)
        range_append(ranges, *(const struct range *)(structs->data + i * step));
}

GArray *c_memory_unknown_ranges(const struct c_memory *memory)
{
    GArray *unknown = g_array_new(false, false, sizeof(struct range));
    if (!memory->residence)
        return unknown;
    g_autoptr(GArray) known = list_stacks(memory->target);
    g_autoptr(GArray) statics = target_writable_segments(memory->target);
    const GArray *lists[] = {statics, memory->heap->regions, memory->heap->tables,
                             memory->malloc->areas, memory->malloc->metadata};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        append_ranges(known, lists[i]);
    range_append(known, (struct range){UINT64_MAX, UINT64_MAX});
    range_sort(known);
    address end = 0;
    for (size_t i = 0; i < known->len; i++) {
        struct range next = g_array_index(known, struct range, i);
        if (next.start > end)
            range_append(unknown, (struct range){end, next.start});
        end = MAX(end, next.end);
    }
    return unknown;
}

/* A buffer that several objects share is taken for the first of them. */
static uint64_t size_to_take(const struct heap *heap, const struct external *external,
                             bool *is_taken)
{
    if (!external->buffer)
        return external->size;
    bool is_first = !is_taken[external->buffer];
    is_taken[external->buffer] = true;
    return is_first ? g_array_index(heap->shared_buffers, uint64_t, external->buffer - 1) : 0;
}

/* Takes no more than the object's external size, so the rest of each block counts as malloc's. */
static uint64_t take_buffers(struct c_memory *memory, struct resident_map *map)
{
    const struct heap *heap = memory->heap;
    const struct external *external = heap->externals;
    const struct external *last = external ? external + heap->external_count : NULL;
    g_autofree bool *is_taken = g_new0(bool, heap->shared_buffers->len + 1);
    uint64_t taken = 0;
    uint64_t rest = 0;
    for (size_t i = 0; i < heap->owned_buffer_count; i++) {
        struct owned_buffer buffer = heap->owned_buffers[i];
        while (external < last && external->object < buffer.object)
            external++;
        if (external == last || external->object != buffer.object)
            continue;
        if (i == 0 || heap->owned_buffers[i - 1].object != buffer.object)
            rest = size_to_take(heap, external, is_taken);
        block_id block = block_around(&memory->graph, buffer.at);
        uint64_t size =
            block == NO_BLOCK ? rest : MIN(rest, memory->malloc->blocks[block].end - buffer.at);
        rest -= size;
        taken += resident_map_take(map, (struct range){buffer.at, buffer.at + size});
    }
    return taken;
}

static uint64_t take_stack_blocks(struct c_memory *memory, struct resident_map *map)
{
    const GArray *stacks = memory->heap->stacks;
    uint64_t taken = 0;
    for (size_t i = 0; i < stacks->len; i++) {
        block_id block = block_around(&memory->graph, g_array_index(stacks, address, i));
        taken += block == NO_BLOCK ? 0 : resident_map_take(map, c_memory_block(memory, block));
    }
    return taken;
}

static void take_blocks(const struct c_memory *memory, struct resident_map *map,
                        struct memory_parts *parts)
{
    const struct malloc_heap *malloc = memory->malloc;
    uint64_t used = resident_map_take_all(map, malloc->metadata);
    for (size_t i = 0; i < malloc->block_count; i++) {
        uint64_t size = resident_map_take(map, c_memory_block(memory, i));
        if (memory->owners[i].kind == OWNER_OBJECT)
            parts->resident_heap_size += (int64_t)size;
        else
            used += size;
    }
    parts->malloc_used_size = (int64_t)used;
}

static void take_free_space(const struct malloc_heap *malloc, struct resident_map *map,
                            struct memory_parts *parts)
{
    struct arena_sizes *arenas = (void *)parts->arenas->data;
    for (size_t i = 0; i < parts->arenas->len; i++)
        arenas[i].resident_free_size = 0;
    parts->malloc_free_size = 0;
    for (size_t i = 0; i < malloc->areas->len; i++) {
        const struct malloc_area *area = &g_array_index(malloc->areas, struct malloc_area, i);
        int64_t size = (int64_t)resident_map_take(map, area->range);
        if (area->arena < 0) {
            parts->malloc_used_size += size;
            continue;
        }
        arenas[area->arena].resident_free_size += size;
        parts->malloc_free_size += size;
    }
}

static void take_mappings(const struct c_memory *memory, struct resident_map *map,
                          struct memory_parts *parts)
{
    g_autoptr(GArray) statics = target_writable_segments(memory->target);
    g_autoptr(GArray) stacks = list_stacks(memory->target);
    parts->file_size = memory->residence->file_size + (int64_t)resident_map_take_all(map, statics);
    parts->stack_size += (int64_t)resident_map_take_all(map, stacks);
    parts->jit_size = 0;
    const GArray *mappings = target_mappings(memory->target);
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = mapping_at(mappings, i);
        if (!is_anonymous(mapping))
            parts->file_size += (int64_t)resident_map_take(map, range_of(mapping));
        else if (mapping->is_code)
            parts->jit_size += (int64_t)resident_map_take(map, range_of(mapping));
    }
}

struct error *c_memory_split(struct c_memory *memory, struct memory_parts *parts)
{
    __attribute__((cleanup(resident_map_clear))) struct resident_map map;
    TRY(resident_map_init(&map, memory->residence->pages));
    parts->resident_heap_size = (int64_t)resident_map_take_all(&map, memory->heap->regions);
    parts->resident_heap_size += (int64_t)take_buffers(memory, &map);
    parts->tables_size = (int64_t)resident_map_take_all(&map, memory->heap->tables);
    parts->stack_size = (int64_t)take_stack_blocks(memory, &map);
    if (memory->malloc->is_read) {
        take_blocks(memory, &map, parts);
        take_free_space(memory->malloc, &map, parts);
    }
    take_mappings(memory, &map, parts);
    parts->shared_size = memory->residence->shared_size;
    return NULL;
}
