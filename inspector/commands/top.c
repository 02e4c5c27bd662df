/* `gcwhy top`: the holders and objects that retain the most memory. */
#include "core_reader/target/procfs.h"
#include "inspector/analysis/analysis.h"
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/heap.h"
#include "inspector/reports/memory.h"

static const struct column OBJECT_COLUMNS[] = {
    {"retained", "retained_size", format_size, COLUMN_RIGHT},
    {"external", "retained_external_size", format_external, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"uncertain", "uncertain_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"share", "share", format_share, COLUMN_RIGHT},
    {"objects", "retained_count", format_plain, COLUMN_RIGHT},
    {"address", "address", format_address},
    {"type", "type", format_plain},
    {"held by", "holder", format_holder},
    ALLOCATED_AT_COLUMN,
    {0},
};

static char *executable_of(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    return g_file_read_link(link, NULL);
}

/* In a server that forks, the workers' heaps grow and the master's does not. */
static void note_workers(pid_t master, struct report *report)
{
    enum { MAX_LISTED = 8 };
    g_autofree char *executable = executable_of(master);
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(pid_t));
    procfs_add_children(master, children);
    g_autoptr(GString) pids = g_string_new(NULL);
    int64_t count = 0;
    for (size_t i = 0; executable && i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        g_autofree char *of_child = executable_of(child);
        if (g_strcmp0(of_child, executable) == 0 && count++ < MAX_LISTED)
            g_string_append_printf(pids, "%s%d", pids->len ? ", " : "", child);
    }
    if (count)
        report_note(report,
                    "Process %d has %ld worker%s (%s%s). Each has a heap of its own, which is not "
                    "counted here: give its pid to -p.",
                    master, count, plural(count), pids->str, count > MAX_LISTED ? " and more" : "");
}

static void explain_empty_heap(const struct heap *heap, struct report *report)
{
    report_paragraph(report);
    if (heap->count)
        report_printf(report, "Nothing holds memory: every object in the heap is garbage.\n");
    else
        report_printf(report, "Nothing holds memory: the collector's heap has no objects.\n");
}

static struct error *show_objects(const struct source *source, struct under under, size_t limit,
                                  struct report *report)
{
    struct heap *heap = source->heap;
    g_autoptr(GArray) retainers = heap->is_excerpt ? g_array_ref(heap->retainers) : NULL;
    if (!retainers)
        TRY(retainers_find(heap, under, limit, &retainers));
    g_autoptr(GArray) objects = g_array_new(false, false, sizeof(object_id));
    for (size_t i = 0; i < retainers->len; i++)
        g_array_append_val(objects, g_array_index(retainers, struct retainer, i).object);
    g_autoptr(json_t) rows = object_rows(heap, objects);
    add_shares(rows, retained_total(heap, under));
    for (size_t i = 0; i < retainers->len; i++)
        json_object_set_new(
            json_array_get(rows, i), "uncertain_size",
            json_integer((json_int_t)g_array_index(retainers, struct retainer, i).uncertain_size));
    TRY(allocated_at_objects(source, report, objects, rows));
    if (rows_any_inexact(rows))
        note_uncertain(report);
    note_if_uncertain_part(report, rows, "uncertain_size");
    note_if_estimated(report, rows);
    report_member(report, "objects", rows);
    report_table(report, NULL, OBJECT_COLUMNS, rows);
    return NULL;
}

static struct error *run_top(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    struct heap *heap = NULL;
    struct under under = WHOLE_HEAP;
    TRY(heap_source_open(invocation, SNAPSHOT_HOLDERS | SNAPSHOT_ALLOCATIONS, &source));
    size_t limit = options_limit(options, DEFAULT_TOP_ROWS);
    if (!options->under_object)
        TRY(heap_source_try_excerpt(source,
                                    (struct excerpt){.top_rows = (int64_t)limit ?: INT64_MAX}));
    TRY(heap_source_graph(source, &heap));
    if (options->under_object)
        TRY(find_under(heap, options->under_object, report, &under));

    show_heap_heading(source, report);
    const char *names_note = heap_source_names_note(source);
    if (names_note)
        report_note(report, "%s", names_note);
    if (options->pid)
        note_workers((pid_t)options->pid, report);
    if (!options->under_object)
        TRY(show_dominant_part(source, report));
    if (retained_total(heap, WHOLE_HEAP) == 0)
        explain_empty_heap(heap, report);
    if (options->under_object)
        show_under(heap, under, report);
    else
        TRY(show_holders(source, invocation));
    return show_objects(source, under, limit, report);
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the holders and the objects that retain the most memory",
    .description =
        "A holder is a variable, stack frame or other root that keeps objects alive. A row's "
        "retained size is the memory that would be freed without it. The holders' rows add up to "
        "the heap and the C memory in use. The objects' rows can overlap, and the first node of a "
        "list or tree stands for all of it. "
        "If the program ran with --allocations, each row also says where it was allocated.",
    .example = "--limit 5",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_LIMIT | OPTIONS_UNDER_OBJECT,
    .run = run_top,
};
