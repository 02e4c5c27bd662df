/* The counters of GC_get_prof_stats, from where that function takes them. */
#include "core_reader/boehm/figures.h"
#include "core_reader/boehm/gc.h"

static uint64_t variable_or_unknown(const struct gc *gc, const char *name)
{
    uint64_t value = 0;
    return gc_variable(gc, name, &value) ? value : BOEHM_UNKNOWN;
}

void boehm_read_counters(const struct gc *gc, struct snapshot *snapshot)
{
    const struct arrays_layout *layout = gc->layout;
    struct boehm_stats stats = {
        .heapsize_full = gc_word(gc, 0),
        .free_bytes_full = gc_word(gc, layout->free_bytes),
        .unmapped_bytes = gc->has_unmapped ? gc_word(gc, layout->unmapped) : 0,
        .bytes_allocd_since_gc = gc_word(gc, layout->allocated),
        .allocd_bytes_before_gc = gc_word(gc, layout->allocated_before),
        .non_gc_bytes = variable_or_unknown(gc, "GC_non_gc_bytes"),
        .gc_no = variable_or_unknown(gc, "GC_gc_no"),
        .expl_freed_bytes_since_gc = gc_word(gc, layout->freed),
        .obtained_from_os_bytes = layout->obtained ? gc_word(gc, layout->obtained) : BOEHM_UNKNOWN,
    };
    struct figures figures = {0};
    boehm_add_counters(&figures, &stats);
    snapshot_add_figures(snapshot, &figures);
}
