#include "core_reader/boehm/advisor.h"

#include "core_reader/boehm/graph.h"

static void start_with_heap(const struct gc_activity *activity, json_t *environment, int64_t size)
{
    if (size >= MIB && size / MIB > activity_integer(activity, "requested_heapsize", 0) / MIB)
        environment_set(environment, "GC_INITIAL_HEAP_SIZE", "%ldM", size / MIB);
}

static struct finding *find_startup(const struct gc_activity *activity)
{
    struct finding *finding = finding_of_startup(activity);
    if (finding)
        start_with_heap(activity, finding->environment, activity->startup.last_heap_size);
    return finding;
}

static struct finding *find_garbage(const struct gc_activity *activity)
{
    bool is_disabled = activity_integer(activity, "dont_gc", 0);
    /* libgc fills the heap that it has before it collects. */
    double allowed = 2 * (double)MAX(activity->reachable_size, activity->last_major_heap_size) +
                     (double)activity_integer(activity, "requested_heapsize", 0);
    struct finding *finding =
        finding_of_garbage(activity, activity->garbage_size, is_disabled ? 0 : allowed,
                           is_disabled ? "because the collector is switched off"
                                       : "far more than is usual for that much reachable data");
    if (!finding)
        return NULL;
    finding->next_step = is_disabled ? "Unset GC_DONT_GC, or find the call of GC_disable that has "
                                       "no GC_enable after it."
                                     : "See what the garbage is. If it stays, call "
                                       "GC_gcollect_and_unmap where the program drops that data.";
    finding->command = is_disabled ? NULL : "heap";
    return finding;
}

static const char *advise_on_holder(const char *name)
{
    if (g_str_equal(name, FINALIZER_CYCLES))
        return "These objects have finalizers and point to each other, so libgc cannot choose "
               "which "
               "to finalize first. Register them with GC_register_finalizer_no_order, or break the "
               "cycle.";
    if (strstr(name, "(" INTEGER_REMARK))
        return "libgc takes this integer for a pointer. Move it to memory from GC_MALLOC_ATOMIC or "
               "malloc, and clear the links of objects that leave a list or queue, so that one "
               "false pointer cannot keep the whole list alive.";
    if (g_str_has_prefix(name, FIBERS_HOLDER_PREFIX))
        return "These fibers have not ended, and keep all that their stacks refer to. If they wait "
               "for something that never comes, close the channel or add a timeout. The stack "
               "command shows where they wait.";
    return NULL;
}

static void propose(const struct gc_activity *activity, int64_t spare, json_t *environment)
{
    start_with_heap(activity, environment, activity->peak_heap_size + spare);
}

/* libgc counts its partial collections with the full ones. */
static struct counted_totals count(const struct gc_activity *activity)
{
    bool is_incremental = activity_integer(activity, "incremental", 1);
    return (struct counted_totals){
        .minor = is_incremental ? -1 : 0,
        .major = is_incremental ? -1 : activity_integer(activity, "gc_no", -1),
        .allocated_bytes = activity_integer(activity, "total_bytes", -1),
        .promoted_bytes = -1};
}

const struct advisor boehm_advisor = {
    .rules = (finding_rule *const[]){find_startup, find_garbage, NULL},
    .advise_on_holder = advise_on_holder,
    .propose = propose,
    .count = count,
};
