#include "core_reader/model/snapshot.h"

#include "core_reader/model/heap.h"

static void thread_stack_clear(void *element)
{
    struct thread_stack *stack = element;
    g_array_unref(stack->frames);
}

static void fiber_group_clear(void *element)
{
    struct fiber_group *group = element;
    g_array_unref(group->frames);
}

struct snapshot *snapshot_create(void)
{
    struct snapshot *snapshot = g_new0(struct snapshot, 1);
    snapshot->heap_size = snapshot->resident_size = -1;
    snapshot->memory = (struct memory_parts){
        -1, -1, -1,   -1, -1, -1, -1,
        -1, -1, NULL, -1, -1, -1, g_array_new(false, false, sizeof(struct arena_sizes))};
    snapshot->counters = g_array_new(false, true, sizeof(struct counter));
    snapshot->settings = g_array_new(false, true, sizeof(struct setting));
    snapshot->stacks = g_array_new(false, true, sizeof(struct thread_stack));
    g_array_set_clear_func(snapshot->stacks, thread_stack_clear);
    snapshot->fibers = g_array_new(false, true, sizeof(struct fiber_group));
    g_array_set_clear_func(snapshot->fibers, fiber_group_clear);
    snapshot->types = g_array_new(false, true, sizeof(struct census_row));
    snapshot->spaces = g_array_new(false, true, sizeof(struct census_row));
    snapshot->warnings = g_array_new(false, true, sizeof(struct warning));
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    g_array_unref(snapshot->counters);
    g_array_unref(snapshot->memory.arenas);
    g_array_unref(snapshot->settings);
    g_array_unref(snapshot->stacks);
    g_array_unref(snapshot->fibers);
    g_clear_pointer(&snapshot->heap, heap_destroy);
    g_array_unref(snapshot->types);
    g_array_unref(snapshot->spaces);
    g_array_unref(snapshot->warnings);
    g_free(snapshot);
}

void snapshot_add_figures(struct snapshot *snapshot, const struct figures *figures)
{
    snapshot->heap_size = figures->heap_size ?: snapshot->heap_size;
    g_array_append_vals(snapshot->counters, figures->counters, figures->counter_count);
    g_array_append_vals(snapshot->settings, figures->settings, figures->setting_count);
}

void snapshot_warn(struct snapshot *snapshot, enum snapshot_part part, struct error *error)
{
    if (!error)
        return;
    struct warning warning = {.part = part, .message = error_to_text(error)};
    g_array_append_val(snapshot->warnings, warning);
}

void snapshot_warn_roots(struct snapshot *snapshot, struct heap *heap, const char *what,
                         struct error *error)
{
    heap->lacks_roots |= error != NULL;
    snapshot_warn(snapshot, SNAPSHOT_HEAP, error_context(error, "%s", what));
}

void snapshot_warn_all(struct snapshot *snapshot, struct error *error)
{
    struct warning warning = {.message = error_to_text(error)};
    for (warning.part = SNAPSHOT_COUNTERS; warning.part <= SNAPSHOT_HEAP; warning.part <<= 1) {
        if (snapshot->parts & warning.part)
            g_array_append_val(snapshot->warnings, warning);
    }
}
