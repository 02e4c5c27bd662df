/* The RUBY_GC_ settings. Their struct has no symbol, but libruby's file has its default values: so
 * those tell where it is, and which of them the environment has changed. */
#include "core_reader/ruby/parts.h"

#include <math.h>

enum { DEFAULT_INIT_SLOTS = 10000, DEFAULT_FREE_SLOTS = 4096 };
#define DEFAULT_GROWTH_FACTOR 1.8

static const struct parameter {
    const char *name;
    const char *unit;
    bool is_fraction;
    bool needs_tuning_per_heap;
} PARAMETERS[] = {
    /* In the order of the struct, after the initial sizes. */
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

static void add(struct snapshot *snapshot, const struct parameter *parameter, uint64_t word,
                uint64_t standard)
{
    struct setting setting = {.name = intern_bytes(parameter->name),
                              .value = parameter->is_fraction ? 0 : (int64_t)word,
                              .fraction = parameter->is_fraction ? as_double(word) : 0,
                              .unit = parameter->unit,
                              .origin = word == standard ? "default" : "environment",
                              .set_by = "that variable"};
    if (isfinite(setting.fraction))
        g_array_append_val(snapshot->settings, setting);
}

static void add_initial_sizes(struct vm *vm, address end, struct snapshot *snapshot)
{
    bool is_per_heap = vm->layout->has_tuning_per_heap;
    size_t count = is_per_heap ? vm->layout->space.heap_count : 1;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = is_per_heap ? g_strdup_printf("RUBY_GC_HEAP_%zu_INIT_SLOTS", i)
                                            : g_strdup("RUBY_GC_HEAP_INIT_SLOTS");
        add(snapshot, &(struct parameter){name, "slots"}, vm_word(vm, end - (count - i) * WORD),
            DEFAULT_INIT_SLOTS);
    }
}

static void add_switch(struct vm *vm, struct snapshot *snapshot)
{
    bool is_disabled = space_has(vm, SPACE_IS_DISABLED);
    struct setting setting = {.name = "disabled",
                              .value = is_disabled,
                              .origin = is_disabled ? "program" : "default",
                              .set_by = "GC.disable"};
    g_array_append_val(snapshot->settings, setting);
}

struct error *ruby_read_settings(struct vm *vm, struct snapshot *snapshot)
{
    const struct {
        uint64_t free_slots;
        double growth_factor;
    } start = {DEFAULT_FREE_SLOTS, DEFAULT_GROWTH_FACTOR};
    const struct data_segment *data = &vm->data;
    const uint8_t *found = memmem(data->initial, data->initial_size, &start, sizeof start);
    uint64_t defaults[G_N_ELEMENTS(PARAMETERS)];
    uint64_t values[G_N_ELEMENTS(PARAMETERS)];
    if (!found || found + sizeof defaults > data->initial + data->initial_size)
        return error_new("the RUBY_GC_ settings cannot be found, as this Ruby has other defaults.");
    address at = data->range.start + (address)(found - data->initial);
    memcpy(defaults, found, sizeof defaults);
    TRY(target_read(vm->target, at, values, sizeof values));

    add_initial_sizes(vm, at, snapshot);
    for (size_t i = 0, field = 0; i < G_N_ELEMENTS(PARAMETERS); i++) {
        if (PARAMETERS[i].needs_tuning_per_heap && !vm->layout->has_tuning_per_heap)
            continue;
        add(snapshot, &PARAMETERS[i], values[field], defaults[field]);
        field++;
    }
    add_switch(vm, snapshot);
    return vm_take_failure(vm);
}
