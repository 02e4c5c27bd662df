#include "core_reader/native/malloc_heap.h"

struct error *glibc_malloc_read(G_GNUC_UNUSED struct target *target, G_GNUC_UNUSED const GArray *resident,
                                G_GNUC_UNUSED const GArray *collected, G_GNUC_UNUSED struct malloc_heap *heap)
{
    return NULL;
}
