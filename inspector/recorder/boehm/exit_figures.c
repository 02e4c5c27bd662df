/* Reads libgc's counters and settings when the program exits. */
#include "inspector/recorder/boehm/install.h"

#include <stdlib.h>

/* GC_arrays begins with the heap's size and the requested size. Where it has no symbol,
 * GC_get_heap_size loads its first word or takes its address. */
static const void *find_requested_size(const uint64_t *arrays, const struct boehm_stats *stats)
{
    arrays = arrays ?: libgc_operand(libgc.GC_get_heap_size, OP_ADDRESS);
    arrays = arrays ?: libgc_operand(libgc.GC_get_heap_size, OP_LOAD);
    return arrays && arrays[0] == stats->heapsize_full ? &arrays[1] : NULL;
}

static bool read_setting(size_t index, const struct boehm_stats *stats, uint64_t *value)
{
    const struct boehm_setting *source = &BOEHM_SETTINGS[index];
    const void *at = libgc.setting_symbols[index];
    uint64_t returned = 0;
    if (source->access == IN_ARRAYS) {
        at = find_requested_size(at, stats);
    } else if (at && source->access == BY_SETTER) {
        at = libgc_operand(at, OP_STORE);
    } else if (at && source->access == BY_GETTER) {
        returned = ((uint64_t(*)(void))at)();
        at = &returned;
    }
    if (at)
        memcpy(value, at, source->size);
    return at;
}

void boehm_gather_figures(struct figures *figures)
{
    /* The unsafe variant takes no lock. A libgc without threads lacks it, but has no locks. */
    size_t (*get_stats)(struct boehm_stats *, size_t) =
        libgc.GC_get_prof_stats_unsafe ?: libgc.GC_get_prof_stats;
    if (!get_stats || !libgc.GC_is_init_called())
        return;
    struct boehm_stats stats;
    get_stats(&stats, sizeof stats); /* fields that this libgc lacks become BOEHM_UNKNOWN */
    boehm_add_counters(figures, &stats);

    uint64_t time_limit_ns = libgc.GC_get_time_limit_tv ? libgc.GC_get_time_limit_tv().ns : 0;
    for (size_t i = 0; i < BOEHM_SETTING_COUNT; i++) {
        const struct boehm_setting *source = &BOEHM_SETTINGS[i];
        uint64_t value = 0;
        if (read_setting(i, &stats, &value))
            boehm_add_setting(figures, source, value, time_limit_ns,
                              source->variable ? getenv(source->variable) : NULL);
    }
}
