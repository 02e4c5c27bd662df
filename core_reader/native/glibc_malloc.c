/* Reads the heap of glibc's malloc, without symbols. */
#include "core_reader/native/glibc.h"

/* A thread that was stopped inside malloc or free can leave a few chunks unreadable. */
enum { MIB = 1 << 20, TOLERATED_LOSS = MIB };

static void warn_of_loss(const struct glibc *glibc)
{
    if (glibc->lost_size <= TOLERATED_LOSS)
        return;
    error_keep_first(
        &glibc->heap->warning,
        error_new("%.1f MiB of malloc's memory is damaged or missing, and is left out of "
                  "malloc's figures.",
                  (double)glibc->lost_size / MIB));
}

struct error *glibc_malloc_read(struct target *target, const GArray *resident,
                                const GArray *collected, struct malloc_heap *heap)
{
    g_autoptr(GArray) arenas = g_array_new(false, false, sizeof(struct glibc_arena));
    g_autoptr(GArray) regions = g_array_new(false, false, sizeof(struct glibc_region));
    struct glibc glibc = {target, resident, collected, heap, arenas, regions};
    glibc_find_arenas(&glibc);
    if (arenas->len == 0)
        return NULL;
    g_array_set_size(heap->arenas, arenas->len);
    g_array_append_val(heap->metadata, glibc_arena(&glibc, MAIN_ARENA)->state);
    heap->header_size = CHUNK_HEADER - CHUNK_SIZE_FIELD;

    glibc_find_regions(&glibc);
    for (size_t i = 0; i < regions->len; i++)
        TRY(glibc_walk_region(&glibc, &g_array_index(regions, struct glibc_region, i)));
    glibc_free_cached_blocks(&glibc);

    for (size_t i = 0; i < arenas->len; i++) {
        heap->used_size += g_array_index(heap->arenas, struct malloc_arena, i).used_size;
        heap->free_size += g_array_index(heap->arenas, struct malloc_arena, i).free_size;
    }
    range_sort(heap->metadata);
    warn_of_loss(&glibc);
    heap->is_read = true;
    return NULL;
}
