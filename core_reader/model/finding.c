#include "core_reader/model/finding.h"

/* Defines `text` from the variable arguments after `format`. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    g_autofree char *(text) = g_strdup_vprintf(format, arguments);                                 \
    va_end(arguments)

struct finding *finding_create(const char *rule, double cost, const char *diagnosis, ...)
{
    FORMAT_ARGUMENTS(text, diagnosis);
    struct finding *finding = g_new(struct finding, 1);
    *finding = (struct finding){rule, cost, intern_text(text), g_ptr_array_new(),
                                .environment = json_object()};
    return finding;
}

void finding_destroy(struct finding *finding)
{
    g_ptr_array_unref(finding->evidence);
    json_decref(finding->environment);
    g_free(finding);
}

void finding_add_evidence(struct finding *finding, const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    g_ptr_array_add(finding->evidence, (void *)intern_text(text));
}

void environment_set(json_t *environment, const char *name, const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    json_object_set_new(environment, name, json_string(intern_text(text)));
}

struct finding *finding_of_pauses(const char *rule, const struct gc_activity *activity,
                                  const struct gc_work *work, const char *subject)
{
    struct finding *finding = finding_create(
        rule, activity_cost(activity, work->pause_ns), "%s take %s%s.", subject,
        work->is_extrapolated ? "about " : "", activity_cost_text(activity, work->pause_ns));
    finding->pause_ns = work->pause_ns;
    if (work->is_extrapolated)
        finding_add_evidence(
            finding, "That share is from the %ld of these collections whose events were kept.",
            work->collections);
    else
        finding_add_evidence(
            finding, "These are %ld of the %ld collections, and their pauses add up to %s.",
            work->collections, activity->all.collections, duration_text(work->pause_ns));
    if (work->site.name)
        finding_add_evidence(finding, "%ld of them started at %s.", work->site.amount,
                             work->site.name);
    return finding;
}

struct finding *finding_of_external(const struct gc_activity *activity, const char *cause)
{
    if (!activity_is_costly(activity, activity->external.pause_ns))
        return NULL;
    struct finding *finding = finding_of_pauses("external", activity, &activity->external,
                                                intern_printf("Collections driven by %s", cause));
    finding->command = "sites";
    return finding;
}

struct finding *finding_of_garbage(const struct gc_activity *activity, int64_t garbage_size,
                                   double allowed, const char *cause)
{
    if (garbage_size < 16 * MIB || (double)garbage_size <= allowed)
        return NULL;
    bool is_measured = activity->garbage_size > 0;
    int64_t whole = is_measured ? activity->data_size : activity->figures.heap_size;
    struct finding *finding = finding_create(
        "garbage", MIN(share_of(garbage_size, whole), 1), "%s%s of garbage has piled up, %s.",
        is_measured ? "" : "Up to ", size_text(garbage_size), cause);
    if (is_measured)
        finding_add_evidence(finding,
                             "Only %s is reachable, so this is not a leak: a full collection would "
                             "free the rest.",
                             size_text(activity->reachable_size));
    if (activity->last_major_heap_size)
        finding_add_evidence(finding,
                             "The last major collection ended %s earlier, with a heap of %s.",
                             duration_text(activity->since_last_major_ns),
                             size_text(activity->last_major_heap_size));
    else if (allowed > 0)
        finding_add_evidence(finding, "That is normal only if the program has just dropped that "
                                      "much data.");
    return finding;
}

bool is_costly_startup(const struct gc_activity *activity)
{
    const struct startup *startup = &activity->startup;
    /* A history that begins with a larger heap has missed the start. */
    return activity->time_share > 0 && startup->first_heap_size <= 2 * MIB &&
           startup->last_heap_size >= 8 * MIB &&
           activity_busy_ns(activity, startup->work.pause_ns) >= 50 * NS_PER_MS &&
           startup->work.pause_ns >= startup->duration_ns / 10;
}

struct finding *finding_of_startup(const struct gc_activity *activity)
{
    const struct startup *startup = &activity->startup;
    if (!is_costly_startup(activity))
        return NULL;
    double share = share_of(startup->work.pause_ns, startup->duration_ns);
    struct finding *finding =
        finding_create("startup", activity_cost(activity, startup->work.pause_ns),
                       "The heap grows in small steps while the program starts, and the "
                       "collections before each step take %s of the startup time.",
                       share_text(share));
    finding->pause_ns = startup->work.pause_ns;
    finding_add_evidence(finding, "In the first %s, the heap grew from %s to %s.",
                         duration_text(startup->duration_ns), size_text(startup->first_heap_size),
                         size_text(startup->last_heap_size));
    finding_add_evidence(finding, "%ld collections paused the program for %s in that time.",
                         startup->work.collections, duration_text(startup->work.pause_ns));
    finding->next_step = "If startup time matters, and that size is not due to a leak, start with "
                         "a heap of that size.";
    return finding;
}
