/* The rules about memory that no holder accounts for. */
#include "inspector/findings/findings.h"
#include "inspector/reports/memory.h"

/* The share of the data that a part must take. Garbage is for each runtime's own rule to judge. */
static const struct part_rule {
    const char *part;
    double least_share;
    const char *command;
} PART_RULES[] = {
    {"fragmentation", 0.25, "heap"}, {"c_memory", 0.5, "top"},     {"stacks", 0.25, "heap"},
    {"free", 0.8, "stats"},          {"unexplained", 0.5, "heap"},
};

static struct finding *find_part(const struct part_rule *rule, const json_t *row,
                                 const struct gc_activity *activity, int64_t explained_size)
{
    int64_t size = row_integer(row, "size");
    /* A type in parentheses is the runtime's own, such as Ruby's compiled code. */
    if (g_str_equal(rule->part, "c_memory") && g_str_has_prefix(row_text(row, "type") ?: "", "("))
        size -= CLAMP(row_integer(row, "type_size"), 0, MAX(size, 0));
    double share = MIN(share_of(size, activity->data_size), 1);
    bool is_explained = g_str_equal(rule->part, "c_memory") && explained_size > size / 2;
    if (!g_str_equal(row_text(row, "part"), rule->part) || share < rule->least_share ||
        is_explained)
        return NULL;
    struct finding *finding = finding_create(rule->part, share, "%s", row_text(row, "diagnosis"));
    finding_add_evidence(finding,
                         "The process has %s resident, and reachable objects account for %s.",
                         size_text(activity->resident_size), size_text(activity->reachable_size));
    finding->next_step = intern_text(row_text(row, "remedy"));
    finding->command = rule->command;
    json_object_update(finding->environment, json_object_get(row, "environment"));
    return finding;
}

struct error *add_part_findings(const struct source *source, const struct gc_activity *activity,
                                int64_t explained_size, GPtrArray *findings)
{
    g_autoptr(json_t) rows = NULL;
    TRY(query_large_parts(source, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(PART_RULES); k++)
            findings_add(findings, find_part(&PART_RULES[k], json_array_get(rows, i), activity,
                                             explained_size));
    }
    return NULL;
}

/* Every program grows at first, so only the second half of a longer history counts. */
struct finding *find_resident_growth(const struct gc_activity *activity)
{
    const struct resident_growth *growth = &activity->resident_growth;
    const int64_t *sizes = growth->sizes;
    int64_t least_step = MAX(sizes[2] / 20, 4 * MIB);
    if (growth->duration_ns < NS_PER_SECOND || sizes[1] - sizes[0] < least_step ||
        sizes[2] - sizes[1] < least_step)
        return NULL;
    struct finding *finding =
        finding_create("resident_growth", 1 + share_of(sizes[2] - sizes[0], sizes[2]),
                       "The memory of process %ld was still growing at the end.", growth->pid);
    finding_add_evidence(finding,
                         "In the last %s, its resident memory went from %s through %s to %s.",
                         duration_text(growth->duration_ns), size_text(sizes[0]),
                         size_text(sizes[1]), size_text(sizes[2]));
    finding->next_step =
        "If it should have levelled off, record again with `--allocations "
        "--heap-every S`. Then `explain` names what grows, and the line that allocates it.";
    return finding;
}
