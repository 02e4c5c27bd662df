#include "core_reader/ruby/advisor.h"

#include "core_reader/ruby/conventions.h"

enum { SMALLEST_SLOT = 40, SLOT_SIZES = 5, DEFAULT_INIT_SLOTS = 10000, LEAST_MAJORS = 3 };

static void raise_size(const struct gc_activity *activity, json_t *environment, const char *name,
                       int64_t usual, int64_t size)
{
    size -= size % MIB;
    if (size > activity_integer(activity, name, usual))
        environment_set(environment, name, "%ld", size);
}

static void raise_malloc_limits(const struct gc_activity *activity, json_t *environment,
                                int64_t size)
{
    raise_size(activity, environment, "RUBY_GC_MALLOC_LIMIT", 16 * MIB, size);
    raise_size(activity, environment, "RUBY_GC_MALLOC_LIMIT_MAX", 32 * MIB, size);
}

static void raise_oldmalloc_limits(const struct gc_activity *activity, json_t *environment,
                                   int64_t size)
{
    raise_size(activity, environment, "RUBY_GC_OLDMALLOC_LIMIT", 16 * MIB, size);
    raise_size(activity, environment, "RUBY_GC_OLDMALLOC_LIMIT_MAX", 128 * MIB, size);
}

static int64_t malloc_limit(const struct gc_activity *activity)
{
    return activity_integer(activity, "RUBY_GC_MALLOC_LIMIT_MAX", 32 * MIB);
}

static int64_t oldmalloc_limit(const struct gc_activity *activity)
{
    return activity_integer(activity, "RUBY_GC_OLDMALLOC_LIMIT_MAX", 128 * MIB);
}

static void raise_slots(const struct gc_activity *activity, json_t *environment, const char *name,
                        int64_t slots)
{
    slots -= slots % (DEFAULT_INIT_SLOTS / 2);
    if (slots > activity_integer(activity, name, DEFAULT_INIT_SLOTS))
        environment_set(environment, name, "%ld", slots);
}

/* From 3.2 there is a heap for each size of slot, and from 3.3 each has its own variable. Ruby
 * takes the pages only as it needs them, so a share that is too large for one heap costs little. */
static void start_with_heap(const struct gc_activity *activity, json_t *environment, int64_t size)
{
    static const int PERCENT_OF_BYTES[SLOT_SIZES] = {50, 20, 30, 10, 10};
    bool has_one_heap = g_str_has_prefix(activity->version, "3.1");
    if (has_one_heap || g_str_has_prefix(activity->version, "3.2")) {
        raise_slots(activity, environment, "RUBY_GC_HEAP_INIT_SLOTS",
                    size / SMALLEST_SLOT / (has_one_heap ? 1 : 2));
        return;
    }
    for (int i = 0; i < SLOT_SIZES; i++)
        raise_slots(activity, environment, intern_printf("RUBY_GC_HEAP_%d_INIT_SLOTS", i),
                    size / 100 * PERCENT_OF_BYTES[i] / (SMALLEST_SLOT << i));
}

static struct finding *find_malloc(const struct gc_activity *activity)
{
    struct finding *finding =
        finding_of_external(activity, "the malloc memory of large strings, arrays and hashes");
    if (!finding)
        return NULL;
    finding->next_step = "Make fewer or smaller buffers at that line, or let Ruby take more from "
                         "malloc between two collections.";
    raise_malloc_limits(activity, finding->environment, 4 * malloc_limit(activity));
    raise_oldmalloc_limits(activity, finding->environment, 4 * malloc_limit(activity));
    return finding;
}

/* A reason is "gc_by/major_by", as GC.latest_gc_info has them. */
static struct gc_work majors_by(const struct gc_activity *activity, const char *major_by)
{
    struct gc_work sum = {0};
    for (const struct major_group *each = activity->majors;
         each < activity->majors + MAX_MAJOR_GROUPS; each++) {
        const char *slash = strchr(each->reason ?: "", '/');
        if (!slash || !g_str_equal(slash + 1, major_by))
            continue;
        sum.collections += each->work.collections;
        sum.pause_ns += each->work.pause_ns;
        sum.is_extrapolated = each->work.is_extrapolated;
    }
    return sum;
}

/* Major collections make the longest pauses, so they count at half the usual cost. */
static struct finding *find_majors(const struct gc_activity *activity, const char *major_by,
                                   const char *cause)
{
    struct gc_work work = majors_by(activity, major_by);
    if (work.collections < LEAST_MAJORS || !activity_is_costly(activity, 2 * work.pause_ns))
        return NULL;
    struct finding *finding =
        finding_of_pauses(intern_printf("major_%s", major_by), activity, &work,
                          intern_printf("Major collections that start because %s", cause));
    finding_add_evidence(finding, "Ruby gives their reason as `%s`.", major_by);
    finding->command = "log";
    return finding;
}

static struct finding *find_oldmalloc(const struct gc_activity *activity)
{
    struct finding *finding =
        find_majors(activity, "oldmalloc", "strings and arrays have taken much from malloc");
    if (!finding)
        return NULL;
    finding->next_step = "Let Ruby take more from malloc between two major collections.";
    raise_oldmalloc_limits(activity, finding->environment, 2 * oldmalloc_limit(activity));
    return finding;
}

static void raise_old_object_limit(const struct gc_activity *activity, json_t *environment)
{
    const char *name = "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR";
    environment_set(environment, name, "%.0f", 2 * activity_figure(activity, name, 2));
}

static struct finding *find_oldgen(const struct gc_activity *activity)
{
    struct finding *finding = find_majors(activity, "oldgen", "many objects have become old");
    if (!finding)
        return NULL;
    finding->next_step =
        "Look for a cache or queue whose entries outlive three collections and are "
        "then dropped, or let Ruby accumulate more old objects between two major collections.";
    raise_old_object_limit(activity, finding->environment);
    return finding;
}

static struct finding *find_shady(const struct gc_activity *activity)
{
    struct finding *finding = find_majors(
        activity, "shady", "old objects refer to ever more objects without a write barrier");
    if (!finding)
        return NULL;
    const char *ratio = "RUBY_GC_HEAP_REMEMBERED_WB_UNPROTECTED_OBJECTS_LIMIT_RATIO";
    finding->next_step =
        "Such objects mostly come from C extensions. Keep fewer of them in "
        "long-lived data, or let Ruby accumulate more of them between two major collections.";
    if (activity_figure(activity, ratio, -1) >= 0)
        environment_set(finding->environment, ratio, "%g",
                        MAX(0.1, 2 * activity_figure(activity, ratio, 0)));
    raise_old_object_limit(activity, finding->environment);
    return finding;
}

static struct finding *find_nofree(const struct gc_activity *activity)
{
    if (activity->startup.work.pause_ns > activity->all.pause_ns / 2 && is_costly_startup(activity))
        return NULL; /* these are the same collections */
    struct finding *finding = find_majors(activity, "nofree", "the heap is full");
    if (!finding)
        return NULL;
    finding->next_step = "Unless the heap grows because of a leak, let Ruby keep more free slots.";
    start_with_heap(activity, finding->environment, activity->peak_heap_size * 3 / 2);
    return finding;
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
    bool is_disabled = activity_integer(activity, "disabled", 0);
    double allowed = (double)MAX(activity->reachable_size, activity->figures.heap_size) +
                     (double)oldmalloc_limit(activity);
    struct finding *finding =
        finding_of_garbage(activity, activity->garbage_size, is_disabled ? 0 : allowed,
                           is_disabled ? "because the collector is switched off"
                                       : "far more than Ruby's limits on malloc allow for");
    if (!finding)
        return NULL;
    finding->next_step =
        is_disabled ? "Find the call of GC.disable, and call GC.enable after it."
                    : "See which types the garbage has. Ruby does not count what a C extension "
                      "takes from malloc, so close or free such objects when they are done.";
    finding->command = is_disabled ? NULL : "heap";
    return finding;
}

static const char *advise_on_holder(const char *name)
{
    if (!g_str_equal(name, RUBY_SYMBOL_TABLE))
        return NULL;
    return "A symbol that has ever named a method, a variable or a constant is never freed. Look "
           "for define_method, alias_method, instance_variable_set, const_set or eval with names "
           "that are made at run time.";
}

/* The memory goes to the limits on malloc as far as those cause the pauses, and else to slots. */
static void propose(const struct gc_activity *activity, int64_t spare, json_t *environment)
{
    double malloc_share = MIN(share_of(activity->external.pause_ns, activity->all.pause_ns), 1);
    int64_t for_malloc = (int64_t)(malloc_share * (double)spare);
    start_with_heap(activity, environment, activity->peak_heap_size + (spare - for_malloc) / 2);
    if (malloc_share > 0.1)
        raise_malloc_limits(activity, environment, malloc_limit(activity) + for_malloc);
    if (majors_by(activity, "oldmalloc").collections > 0)
        raise_oldmalloc_limits(activity, environment, oldmalloc_limit(activity) + for_malloc);
    if (spare > 0 &&
        majors_by(activity, "oldgen").collections + majors_by(activity, "shady").collections >=
            LEAST_MAJORS)
        raise_old_object_limit(activity, environment);
}

static struct counted_totals count(const struct gc_activity *activity)
{
    return (struct counted_totals){.minor = activity_integer(activity, "minor_gc_count", -1),
                                   .major = activity_integer(activity, "major_gc_count", -1),
                                   .compactions = activity_integer(activity, "compact_count", -1),
                                   .allocated_bytes = -1,
                                   .promoted_bytes = -1};
}

const struct advisor ruby_advisor = {
    .rules = (finding_rule *const[]){find_malloc, find_oldmalloc, find_oldgen, find_shady,
                                     find_nofree, find_startup, find_garbage, NULL},
    .advise_on_holder = advise_on_holder,
    .propose = propose,
    .count = count,
};
