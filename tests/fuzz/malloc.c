/* Reads malloc's heap in a core with edits, and checks what malloc_heap.h promises of the result.
 */
#include "core_reader/native/malloc_heap.h"
#include "tests/fuzz/edits.h"
#include "tests/fuzz/harness.h"

static void check_order(const struct malloc_heap *heap)
{
    address end = 0;
    for (size_t i = 0; i < heap->areas->len; i++) {
        struct range area = g_array_index(heap->areas, struct malloc_area, i).range;
        g_assert_true(end <= area.start && area.start < area.end);
        end = area.end;
    }
    end = 0;
    for (size_t i = 0; i < heap->block_count; i++) {
        struct range block = heap->blocks[i];
        const struct range *area = range_find(heap->areas, block.start);
        g_assert_true(end <= block.start && block.start < block.end);
        g_assert_true(area && block.end <= area->end);
        end = block.end;
    }
}

static struct error *read_malloc(struct program *program)
{
    g_autoptr(GArray) collected = g_array_new(false, false, sizeof(struct range));
    CLEANUP(malloc_heap) struct malloc_heap *heap = NULL;
    TRY(malloc_heap_read(program->target, target_residence(program->target)->pages, collected,
                         &heap));
    check_order(heap);
    return heap->is_read ? NULL : error_new("malloc's heap was not read.");
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***arguments)
{
    edits_prepare(read_malloc);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    edits_try(bytes, size, read_malloc);
    return 0;
}
