#include "core_reader/boehm/figures.h"

#include "core_reader/base/decimal.h"
#include "core_reader/base/word.h"

#include <string.h>

enum { NO_TIME_LIMIT = 999999, TIME_LIMIT_WITHOUT_MARKERS = 50, NS_PER_MS = 1000000 };

static void add_counter(struct figures *figures, const char *name, uint64_t value, const char *unit)
{
    if (value != BOEHM_UNKNOWN)
        figures_add_counter(figures, (struct counter){name, (int64_t)value, unit});
}

void boehm_add_counters(struct figures *figures, const struct boehm_stats *stats)
{
    uint64_t total = stats->allocd_bytes_before_gc + stats->bytes_allocd_since_gc;
    figures->heap_size = (int64_t)(stats->heapsize_full - stats->unmapped_bytes);
    add_counter(figures, "gc_no", stats->gc_no, NULL);
    add_counter(figures, "heapsize_full", stats->heapsize_full, "bytes");
    add_counter(figures, "free_bytes_full", stats->free_bytes_full, "bytes");
    add_counter(figures, "unmapped_bytes", stats->unmapped_bytes, "bytes");
    add_counter(figures, "total_bytes", total, "bytes");
    add_counter(figures, "bytes_allocd_since_gc", stats->bytes_allocd_since_gc, "bytes");
    add_counter(figures, "allocd_bytes_before_gc", stats->allocd_bytes_before_gc, "bytes");
    add_counter(figures, "expl_freed_bytes_since_gc", stats->expl_freed_bytes_since_gc, "bytes");
    add_counter(figures, "non_gc_bytes", stats->non_gc_bytes, "bytes");
    add_counter(figures, "obtained_from_os_bytes", stats->obtained_from_os_bytes, "bytes");
}

#define EXPORTED(name, size) name, "GC_" name, BY_VARIABLE, size
#define VARIABLE_OR(variable, call) variable, variable " or " call

const struct boehm_setting BOEHM_SETTINGS[] = {
    {EXPORTED("dont_gc", sizeof(int)), VARIABLE_OR("GC_DONT_GC", "GC_disable, or gcwhy's --no-gc")},
    {"incremental", "GC_is_incremental_mode", BY_GETTER, sizeof(int),
     VARIABLE_OR("GC_ENABLE_INCREMENTAL", "GC_enable_incremental, or gcwhy's --max-pause")},
    {EXPORTED("time_limit", WORD),
     VARIABLE_OR("GC_PAUSE_TIME_TARGET", "GC_set_time_limit, or gcwhy's --max-pause"),
     NO_TIME_LIMIT, "ms"},
    {EXPORTED("full_freq", sizeof(int)), VARIABLE_OR("GC_FULL_FREQUENCY", "GC_set_full_freq"), 19},
    {"rate", "GC_get_rate", BY_GETTER, sizeof(int), NULL, "GC_set_rate", 10},
    {EXPORTED("free_space_divisor", WORD),
     VARIABLE_OR("GC_FREE_SPACE_DIVISOR", "GC_set_free_space_divisor"), 3},
    {"min_bytes_allocd", "GC_get_min_bytes_allocd", BY_GETTER, WORD, NULL,
     "GC_set_min_bytes_allocd", 1, "bytes"},
    {"max_heapsize", "GC_set_max_heap_size", BY_SETTER, WORD,
     VARIABLE_OR("GC_MAXIMUM_HEAP_SIZE", "GC_set_max_heap_size"), 0, "bytes"},
    {EXPORTED("dont_expand", sizeof(int)), NULL, "GC_set_dont_expand"},
    {EXPORTED("use_entire_heap", sizeof(int)),
     VARIABLE_OR("GC_USE_ENTIRE_HEAP", "the variable GC_use_entire_heap")},
    {"force_unmap_on_gcollect", "GC_get_force_unmap_on_gcollect", BY_GETTER, sizeof(int),
     VARIABLE_OR("GC_FORCE_UNMAP_ON_GCOLLECT", "GC_set_force_unmap_on_gcollect")},
    {EXPORTED("all_interior_pointers", sizeof(int)),
     VARIABLE_OR("GC_ALL_INTERIOR_POINTERS", "GC_set_all_interior_pointers"), 1},
    {EXPORTED("no_dls", sizeof(int)), NULL, "GC_set_no_dls"},
    {EXPORTED("find_leak", sizeof(int)), VARIABLE_OR("GC_FIND_LEAK", "GC_set_find_leak")},
    {EXPORTED("finalize_on_demand", sizeof(int)), NULL, "GC_set_finalize_on_demand"},
    {"requested_heapsize", "GC_arrays", IN_ARRAYS, WORD,
     VARIABLE_OR("GC_INITIAL_HEAP_SIZE", "GC_expand_hp"), BOEHM_UNKNOWN, "bytes"},
    {"markers", "GC_parallel", BY_VARIABLE, sizeof(int),
     VARIABLE_OR("GC_MARKERS", "GC_set_markers_count"), BOEHM_UNKNOWN, .addend = 1},
};

/* Parses a number as libgc does, with an optional K, M or G. */
static uint64_t parse_number(const char *text)
{
    enum { UNIT_BITS = 10 };
    static const char units[] = "KkMmGg";
    uint64_t number = take_decimal(&text);
    const char *unit = *text ? strchr(units, *text) : NULL;
    return unit ? number << UNIT_BITS * ((unit - units) / 2 + 1) : number;
}

void boehm_add_setting(struct figures *figures, const struct boehm_setting *source, uint64_t value,
                       uint64_t time_limit_ns, const char *given)
{
    value += source->addend;
    struct setting setting = {source->name, (int64_t)value, .unit = source->unit,
                              .set_by = source->set_by};
    bool is_standard = value == source->standard;
    if (source->standard == NO_TIME_LIMIT && is_standard) {
        setting.unit = "(no limit)";
    } else if (source->standard == NO_TIME_LIMIT) {
        setting.fraction = time_limit_ns ? (double)value + (double)time_limit_ns / NS_PER_MS : 0;
        is_standard = value == TIME_LIMIT_WITHOUT_MARKERS && !time_limit_ns;
    }
    /* For an on/off setting, libgc checks only that the environment variable exists. */
    bool is_switched_on = source->standard <= 1 && !source->unit && value == 1;
    if (given && (is_switched_on || parse_number(given) == value))
        setting.origin = "environment";
    else if (source->standard != BOEHM_UNKNOWN)
        setting.origin = is_standard ? "default" : "program";
    figures_add_setting(figures, setting);
}
