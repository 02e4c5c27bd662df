/* The counters of GC_get_prof_stats, under its names. */
#include "core_reader/boehm/gc.h"

static void add(struct snapshot *snapshot, const char *name, uint64_t value, const char *unit)
{
    struct counter counter = {name, (int64_t)value, unit};
    g_array_append_val(snapshot->counters, counter);
}

void boehm_read_counters(const struct gc *gc, struct snapshot *snapshot)
{
    const struct arrays_layout *layout = gc->layout;
    uint64_t unmapped = gc->has_unmapped ? gc_word(gc, layout->unmapped) : 0;
    uint64_t before = gc_word(gc, layout->allocated_before);
    uint64_t since = gc_word(gc, layout->allocated);
    uint64_t value = 0;
    snapshot->heap_size = (int64_t)(gc_word(gc, 0) - unmapped);
    if (gc_variable(gc, "GC_gc_no", &value))
        add(snapshot, "gc_no", value, NULL);
    add(snapshot, "heapsize_full", gc_word(gc, 0), "bytes");
    add(snapshot, "free_bytes_full", gc_word(gc, layout->free_bytes), "bytes");
    add(snapshot, "unmapped_bytes", unmapped, "bytes");
    add(snapshot, "total_bytes", before + since, "bytes");
    add(snapshot, "bytes_allocd_since_gc", since, "bytes");
    add(snapshot, "allocd_bytes_before_gc", before, "bytes");
    add(snapshot, "expl_freed_bytes_since_gc", gc_word(gc, layout->freed), "bytes");
    if (gc_variable(gc, "GC_non_gc_bytes", &value))
        add(snapshot, "non_gc_bytes", value, "bytes");
    if (layout->obtained)
        add(snapshot, "obtained_from_os_bytes", gc_word(gc, layout->obtained), "bytes");
}
