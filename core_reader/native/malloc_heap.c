#include "core_reader/native/malloc_heap.h"

struct error *malloc_heap_add_block(struct malloc_heap *heap, struct range block)
{
    TRY(SCRATCH_FIT(heap->blocks, heap->block_count + 1));
    heap->blocks[heap->block_count++] = block;
    return NULL;
}

struct error *malloc_heap_read(struct target *target, const GArray *resident,
                               const GArray *collected, struct malloc_heap **heap)
{
    CLEANUP(malloc_heap) struct malloc_heap *read = g_new(struct malloc_heap, 1);
    *read = (struct malloc_heap){.retained_size = -1,
                                 .arenas = g_array_new(false, true, sizeof(struct malloc_arena)),
                                 .areas = g_array_new(false, false, sizeof(struct malloc_area)),
                                 .metadata = g_array_new(false, false, sizeof(struct range))};
    read->allocator = "glibc";
    TRY(glibc_malloc_read(target, resident, collected, read));
    *heap = g_steal_pointer(&read);
    return NULL;
}

void malloc_heap_destroy(struct malloc_heap *heap)
{
    scratch_clear(&heap->blocks);
    g_array_unref(heap->arenas);
    g_array_unref(heap->areas);
    g_array_unref(heap->metadata);
    g_clear_pointer(&heap->warning, error_destroy);
    g_free(heap);
}
