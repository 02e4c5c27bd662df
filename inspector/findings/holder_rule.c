/* The rule about holders that dominate the heap or keep growing. */
#include "inspector/findings/findings.h"
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/allocation_parts.h"
#include "inspector/reports/heap.h"
#include "inspector/reports/paths.h"
#include "sql/embedded.h"

static const double DOMINANT_SHARE = 0.15;
static const int64_t LARGE_HEAP = 16 * MIB;
enum { MANY_CHILDREN = 10 };

static const char *known_leak(const struct gc_activity *activity, const json_t *row)
{
    const struct advisor *advisor = activity_advisor(activity);
    return advisor && advisor->advise_on_holder
               ? advisor->advise_on_holder(row_text(row, "name") ?: "")
               : NULL;
}

static double figure(const json_t *row, const char *key)
{
    return (double)row_integer(row, key);
}

/* A cache that fills at the start stops growing, and a holder that was only renamed leaves the
 * heap's total as it was. What only the last of several heaps has may be one request's data. */
static bool keeps_growing(const json_t *row)
{
    double growth = figure(row, "last_size") - figure(row, "first_size");
    double late_growth = figure(row, "last_size") - figure(row, "middle_size");
    double earlier_growth = figure(row, "previous_size") - figure(row, "first_size");
    if (row_integer(row, "heaps") > 2 && earlier_growth < growth / 8)
        return false;
    return late_growth >= MAX((double)MIB, figure(row, "total") / 100) &&
           late_growth >= growth / 4 && figure(row, "total_growth") >= late_growth / 2;
}

static bool dominates(const struct gc_activity *activity, const json_t *row)
{
    int64_t size = row_integer(row, "size");
    return share_of(size, row_integer(row, "total")) >= DOMINANT_SHARE &&
           (row_integer(row, "total") >= LARGE_HEAP || (known_leak(activity, row) && size >= MIB));
}

/* Growth and known leaks have no bound, so they rank above every share of memory or time. */
static struct finding *diagnose(const struct gc_activity *activity, const json_t *row)
{
    g_autofree char *name = formatted(format_holder, row, "name");
    int64_t size = row_integer(row, "size");
    int64_t heaps = row_integer(row, "heaps");
    const char *sizes = intern_printf(
        "from %s to %s in %s", size_text(row_integer(row, "first_size")),
        size_text(row_integer(row, "last_size")), duration_text(row_integer(row, "duration_ns")));
    if (keeps_growing(row)) {
        double late_growth = figure(row, "last_size") - figure(row, "middle_size");
        struct finding *finding = finding_create("growth", 1 + late_growth / figure(row, "total"),
                                                 "The memory that `%s` holds %s, %s.", name,
                                                 heaps > 2 ? "keeps growing" : "has grown", sizes);
        finding_add_evidence(
            finding,
            "That is measured over %ld snapshots. It is now %s of the program's live memory.",
            heaps, share_text(share_of(size, row_integer(row, "total"))));
        return finding;
    }
    struct finding *finding = finding_create(
        "holder", (known_leak(activity, row) ? 1 : 0) + MIN(share_of(size, activity->data_size), 1),
        "%s, which is %s of the program's live memory, %s `%s`.", size_text(size),
        share_text(share_of(size, row_integer(row, "total"))),
        !row_integer(row, "retained_count") ? "is C memory in"
        : row_is_inexact(row)               ? "may be kept alive by"
                                            : "is kept alive by",
        name);
    if (heaps > 1)
        finding_add_evidence(finding, "Across %ld snapshots it went %s, without steady growth.",
                             heaps, sizes);
    return finding;
}

static void describe_path(struct finding *finding, const struct heap *heap,
                          const struct suspect *suspect, const char *path)
{
    finding_add_evidence(finding, "Path%s: %s",
                         suspect->object == NO_OBJECT ? " to one of its objects" : "", path);
    if (suspect->children.count >= MANY_CHILDREN)
        finding_add_evidence(
            finding,
            "The last object on that path holds %lu objects of the type %s, which keep %s alive.",
            suspect->children.count, (const char *)heap->type_names->pdata[suspect->children.type],
            size_text((int64_t)suspect->children.size));
}

static void describe_contents(struct finding *finding, const struct heap *heap,
                              const struct type_total *largest)
{
    const char *type = heap->type_names->pdata[largest->type];
    bool is_c_memory = g_hash_table_contains(heap->estimated_types, type);
    finding_add_evidence(finding, "The largest part is %lu object%s of the type %s, with %s%s%s.",
                         largest->count, plural((int64_t)largest->count), type,
                         is_c_memory ? "about " : "", size_text((int64_t)largest->size),
                         is_c_memory ? " of C memory from malloc" : "");
    if (is_c_memory && largest->size > 4096 * largest->count)
        finding->next_step = intern_printf(
            "Close or free each %s when you are done with it, or stop keeping these objects.",
            type);
}

static struct error *describe_objects(struct source *source, const struct report *report,
                                      const json_t *row, struct finding *finding)
{
    struct heap *heap = NULL;
    TRY(heap_source_graph(source, &heap));
    object_id largest = heap_find_around(heap, (address)row_integer(row, "address"));
    if (largest == NO_OBJECT || !(heap->flags[largest] & OBJECT_IS_REACHED))
        return NULL;
    struct suspect suspect = suspect_of_holder(heap, heap->holder_of[largest]);
    g_autofree char *path = NULL;
    TRY(path_in_one_line(heap, suspect.object != NO_OBJECT ? suspect.object : largest,
                         report->rendering == RENDER_HTML, &path));
    describe_path(finding, heap, &suspect, path);
    describe_contents(finding, heap, &suspect.contents);
    return NULL;
}

static void describe_allocation(struct finding *finding, const struct report *report,
                                const json_t *row)
{
    const json_t *site = json_array_get(row_value(row, "allocated_at"), 0);
    if (!site)
        return;
    g_autoptr(GString) share = g_string_new(NULL);
    format_part_share(share, site, "share");
    append_few_samples_mark(share, site);
    finding_add_evidence(finding, "%s of it was allocated at %s.", share->str,
                         site_text(report, site));
}

static const char *usual_next_step(const json_t *row)
{
    if (g_strcmp0(row_text(row, "name"), RUNTIME_TABLES) == 0)
        return "These tables grow with the objects, classes and symbols that the program keeps, so "
               "look at the other findings first.";
    if (!row_integer(row, "retained_count"))
        return "No object of the heap owns this memory, so look in the C libraries that the "
               "program "
               "uses. heaptrack or LeakSanitizer finds the calls of malloc.";
    if (g_strcmp0(row_text(row, "kind"), HOLDER_UNKNOWN) == 0)
        return "Much of this may be garbage. If it is still there after a full collection, C code "
               "holds it, and its types show which.";
    if (json_array_size(row_value(row, "allocated_at")) > 0)
        return "If the program does not need all of this data, find the code that adds to this "
               "path, and remove or limit what it adds.";
    return "This is fine if the program needs the data. Otherwise find the code that adds to "
           "it: with `gcwhy record --allocations --heap`, this finding names the line.";
}

static struct error *add_finding(struct source *source, const struct report *report,
                                 const struct gc_activity *activity, const json_t *row,
                                 GPtrArray *findings)
{
    struct finding *finding = diagnose(activity, row);
    g_ptr_array_add(findings, finding);
    finding->next_step = usual_next_step(row);
    if (row_integer(row, "retained_count")) {
        TRY(describe_objects(source, report, row, finding));
        g_autofree char *name = shell_quoted(row_text(row, "name") ?: "");
        finding->command = "top";
        finding->arguments = intern_printf("--under %s", name);
    }
    describe_allocation(finding, report, row);
    finding->next_step = known_leak(activity, row) ?: finding->next_step;
    return NULL;
}

struct error *add_holder_findings(struct source *source, const struct invocation *invocation,
                                  const struct gc_activity *activity, GPtrArray *findings,
                                  int64_t *explained_size)
{
    struct report *report = invocation->report;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_findings_holders, NO_VALUES, &rows));
    for (size_t i = json_array_size(rows); i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        if (!keeps_growing(row) && !dominates(activity, row))
            json_array_remove(rows, i);
    }
    if (json_array_size(rows) == 0)
        return NULL;
    /* The evidence explains itself, so the notes about the marks in tables are left out. */
    CLEANUP(report) struct report *unseen = report_create(report->console, RENDER_DATA);
    TRY(heap_source_graph(source, &(struct heap *){NULL}));
    TRY(allocated_at_holders(source, unseen, rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        TRY(add_finding(source, report, activity, row, findings));
        note_if_unknown_root(report, row, "name");
        if (row_is_inexact(row))
            note_uncertain(report);
        *explained_size += CLAMP(row_integer(row, "retained_external_size"), 0, INT64_C(1) << 56);
    }
    const char *names_note = heap_source_names_note(source);
    if (names_note)
        report_note(report, "%s", names_note);
    return NULL;
}
