/* The rules about the time that any collector takes. */
#include "inspector/findings/findings.h"

static const double DOMINANT_SHARE = 0.4;
enum { ENOUGH_COLLECTIONS = 10 };

/* The settings may take half as much memory again as the heap has. */
static void suggest_settings(const struct gc_activity *activity, struct finding *finding)
{
    const struct advisor *advisor = activity_advisor(activity);
    if (advisor)
        advisor->propose(activity, MAX(activity->peak_heap_size / 2, 16 * MIB),
                         finding->environment);
}

static struct finding *find_requests(const struct gc_activity *activity)
{
    if (!activity_is_costly(activity, activity->requested.pause_ns))
        return NULL;
    struct finding *finding = finding_of_pauses("explicit", activity, &activity->requested,
                                                "Collections that the program asks for itself");
    finding->next_step = "Remove that call, or make it rare. The collector runs by itself when it "
                         "needs to.";
    finding->command = "sites";
    finding->arguments = "--sort pause";
    return finding;
}

/* A site is taken to cause its share of `rest_ns`, the pauses that no other rule accounts for. */
static struct finding *finding_of_site(const char *rule, const struct gc_activity *activity,
                                       int64_t rest_ns, const struct top_site *site,
                                       const char *verb, const char *whole)
{
    double share = share_of(site->amount, site->total);
    int64_t pause_ns = (int64_t)(MIN(share, 1) * (double)rest_ns);
    /* It is worth naming even if another rule accounts for the collections that it drives. */
    int64_t driven_ns = (int64_t)(MIN(share, 1) * (double)activity->other.pause_ns);
    if (!site->name || share < DOMINANT_SHARE || !activity_is_costly(activity, driven_ns))
        return NULL;
    struct finding *finding = finding_create(
        rule, activity_cost(activity, pause_ns), "%s %s %s of %s, and collecting takes %s.",
        site->name, verb, share_text(share), whole,
        activity_cost_text(activity, activity->other.pause_ns));
    finding->pause_ns = pause_ns;
    return finding;
}

static struct finding *find_promoter(const struct gc_activity *activity, int64_t rest_ns)
{
    const struct top_site *site = &activity->promoter;
    struct finding *finding =
        finding_of_site("promotion", activity, rest_ns, site, "allocates about",
                        "the values that outlive a minor collection");
    if (!finding)
        return NULL;
    finding_add_evidence(
        finding,
        "According to the samples, %s of its values were copied to the major heap, of %s in "
        "all. Values that die young cost the collector almost nothing.",
        size_text(site->amount), size_text(site->total));
    finding->next_step = "Allocate less at this line, or call it less often. Large temporary "
                         "values count too, since collections happen while they are built.";
    finding->command = "allocs";
    finding->arguments = "--sort promoted";
    return finding;
}

static struct finding *find_allocator(const struct gc_activity *activity, int64_t rest_ns)
{
    const struct top_site *site = &activity->allocator;
    struct finding *finding =
        finding_of_site("allocation", activity, rest_ns, site, "allocates about", "all bytes");
    if (!finding)
        return NULL;
    finding_add_evidence(finding, "According to the samples, it allocated %s of %s.",
                         size_text(site->amount), size_text(site->total));
    finding->next_step = "Allocate less at this line, or call it less often.";
    finding->command = "allocs";
    return finding;
}

static struct finding *find_trigger(const struct gc_activity *activity, int64_t rest_ns)
{
    const struct top_site *site = &activity->other.site;
    struct finding *finding = activity->allocator.name || site->amount < ENOUGH_COLLECTIONS
                                  ? NULL
                                  : finding_of_site("trigger", activity, rest_ns, site, "starts",
                                                    "the automatic collections");
    if (!finding)
        return NULL;
    finding_add_evidence(finding,
                         "It started %ld of %ld. A line starts collections in rough proportion to "
                         "what it allocates.",
                         site->amount, site->total);
    finding->next_step = "Allocate less at this line. In a loop, the cause may be a line nearby, "
                         "which `gcwhy record --allocations` would show.";
    finding->command = "sites";
    return finding;
}

/* One site is enough: what is promoted costs more than what is only allocated. */
static struct finding *find_site(const struct gc_activity *activity, int64_t rest_ns)
{
    struct finding *finding =
        find_promoter(activity, rest_ns) ?: find_allocator(activity, rest_ns) ?: find_trigger(activity, rest_ns);
    if (finding)
        suggest_settings(activity, finding);
    return finding;
}

static struct finding *find_waiting(const struct gc_activity *activity)
{
    int64_t waiting_ns = activity->all.pause_ns - activity->pause_cpu_ns;
    double cost = activity->wall_share * share_of(waiting_ns, activity->all.pause_ns);
    if (!activity->pause_cpu_ns || waiting_ns < MAX(activity->pause_cpu_ns, 100 * NS_PER_MS) ||
        cost < 0.01)
        return NULL;
    struct finding *finding = finding_create(
        "waiting", cost,
        "Pauses last %.1f times as long as the collector's work in them, so the machine is busy or "
        "the program's CPU time is throttled.",
        share_of(activity->all.pause_ns, activity->pause_cpu_ns));
    finding_add_evidence(finding, "The pauses took %s, but only %s of that was on a processor.",
                         duration_text(activity->all.pause_ns),
                         duration_text(activity->pause_cpu_ns));
    finding->next_step = "Look at the machine's load and swapping, and at nr_throttled in the "
                         "cgroup's cpu.stat. Give the program more CPU time, or fewer threads.";
    finding->command = "pauses";
    return finding;
}

/* The pauses that the findings of one rule account for, or of all rules if that is NULL. */
static int64_t pauses_of(const GPtrArray *findings, const char *rule)
{
    int64_t pause_ns = 0;
    for (size_t i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        pause_ns += !rule || g_str_equal(finding->rule, rule) ? finding->pause_ns : 0;
    }
    return pause_ns;
}

static struct finding *find_overhead(const struct gc_activity *activity, const GPtrArray *findings)
{
    int64_t explained_ns = pauses_of(findings, NULL);
    int64_t rest_ns = activity->all.pause_ns - explained_ns;
    if (rest_ns < 2 * explained_ns || !activity_is_costly(activity, rest_ns / 2))
        return NULL;
    struct finding *finding =
        finding_create("overhead", activity_cost(activity, rest_ns),
                       "The collector takes %s, and no single line explains most of that.",
                       activity_cost_text(activity, activity->all.pause_ns));
    const struct top_site *site = &activity->other.site;
    finding_add_evidence(finding, "%ld collections paused the program for %s.",
                         activity->all.collections, duration_text(activity->all.pause_ns));
    if (site->name)
        finding_add_evidence(
            finding, "Of those that ordinary allocation caused, the most (%ld) started at %s.",
            site->amount, site->name);
    finding->next_step = "Give the collector more memory. `gcwhy tune -- PROGRAM` measures which "
                         "settings help.";
    finding->command = "sites";
    finding->arguments = "--by caller --sort pause";
    suggest_settings(activity, finding);
    return finding;
}

void add_time_findings(const struct gc_activity *activity, GPtrArray *findings)
{
    int64_t explained_ns = pauses_of(findings, NULL) - pauses_of(findings, "external");
    findings_add(findings, find_site(activity, activity->other.pause_ns - explained_ns));
    findings_add(findings, find_requests(activity));
    findings_add(findings, find_waiting(activity));
    findings_add(findings, find_overhead(activity, findings));
}
