#include "core_reader/ruby/gc_settings.h"

#include "core_reader/base/word.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_INIT_SLOTS = 10000, DEFAULT_FREE_SLOTS = 4096 };
#define DEFAULT_GROWTH_FACTOR 1.8

static const struct parameter {
    const char *name;
    const char *unit;
    bool is_fraction;
    bool needs_tuning_per_heap;
} PARAMETERS[RUBY_PARAMETERS] = {
    /* In the order of gc_params, after the initial sizes. */
    {"RUBY_GC_HEAP_FREE_SLOTS", "slots"},
    {"RUBY_GC_HEAP_GROWTH_FACTOR", .is_fraction = true},
    {"RUBY_GC_HEAP_GROWTH_MAX_SLOTS", "slots"},
    {"RUBY_GC_HEAP_FREE_SLOTS_MIN_RATIO", .is_fraction = true},
    {"RUBY_GC_HEAP_FREE_SLOTS_GOAL_RATIO", .is_fraction = true},
    {"RUBY_GC_HEAP_FREE_SLOTS_MAX_RATIO", .is_fraction = true},
    {"RUBY_GC_HEAP_REMEMBERED_WB_UNPROTECTED_OBJECTS_LIMIT_RATIO", .is_fraction = true,
     .needs_tuning_per_heap = true},
    {"RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR", .is_fraction = true},
    {"RUBY_GC_MALLOC_LIMIT", "bytes"},
    {"RUBY_GC_MALLOC_LIMIT_MAX", "bytes"},
    {"RUBY_GC_MALLOC_LIMIT_GROWTH_FACTOR", .is_fraction = true},
    {"RUBY_GC_OLDMALLOC_LIMIT", "bytes"},
    {"RUBY_GC_OLDMALLOC_LIMIT_MAX", "bytes"},
    {"RUBY_GC_OLDMALLOC_LIMIT_GROWTH_FACTOR", .is_fraction = true},
};

size_t ruby_find_parameters(const uint8_t *data, size_t size, uint64_t defaults[RUBY_PARAMETERS])
{
    const struct {
        uint64_t free_slots;
        double growth_factor;
    } start = {DEFAULT_FREE_SLOTS, DEFAULT_GROWTH_FACTOR};
    size_t defaults_size = RUBY_PARAMETERS * sizeof *defaults;
    const uint8_t *found = memmem(data, size, &start, sizeof start);
    if (!found || found + defaults_size > data + size)
        return 0;
    memcpy(defaults, found, defaults_size);
    return (size_t)(found - data);
}

static void add(struct figures *figures, const struct parameter *parameter, uint64_t word,
                uint64_t standard)
{
    struct setting setting = {.name = parameter->name,
                              .value = parameter->is_fraction ? 0 : (int64_t)word,
                              .fraction = parameter->is_fraction ? as_double(word) : 0,
                              .unit = parameter->unit,
                              .origin = word == standard ? "default" : "environment",
                              .set_by = "the environment variable of this name"};
    if (isfinite(setting.fraction))
        figures_add_setting(figures, setting);
}

static void add_initial_sizes(struct figures *figures, const struct ruby_layout *layout,
                              const struct ruby_parameters *values)
{
    static const char *const names[MAX_INITIAL_SIZES] = {
        "RUBY_GC_HEAP_0_INIT_SLOTS", "RUBY_GC_HEAP_1_INIT_SLOTS", "RUBY_GC_HEAP_2_INIT_SLOTS",
        "RUBY_GC_HEAP_3_INIT_SLOTS", "RUBY_GC_HEAP_4_INIT_SLOTS"};
    size_t count = layout->has_tuning_per_heap ? layout->space.heap_count : 1;
    for (size_t i = 0; i < count; i++) {
        const char *name = layout->has_tuning_per_heap ? names[i] : "RUBY_GC_HEAP_INIT_SLOTS";
        add(figures, &(struct parameter){name, "slots"},
            values->initial_sizes[MAX_INITIAL_SIZES - count + i], DEFAULT_INIT_SLOTS);
    }
}

void ruby_add_settings(struct figures *figures, const struct ruby_layout *layout,
                       const struct ruby_parameters *values,
                       const uint64_t defaults[RUBY_PARAMETERS], bool is_disabled)
{
    add_initial_sizes(figures, layout, values);
    for (size_t i = 0, field = 0; i < RUBY_PARAMETERS; i++) {
        if (PARAMETERS[i].needs_tuning_per_heap && !layout->has_tuning_per_heap)
            continue;
        add(figures, &PARAMETERS[i], values->others[field], defaults[field]);
        field++;
    }
    figures_add_setting(figures, (struct setting){.name = "disabled",
                                                  .value = is_disabled,
                                                  .origin = is_disabled ? "program" : "default",
                                                  .set_by = "GC.disable"});
}
