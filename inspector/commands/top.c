/* `gcwhy top`: the holders and objects that retain the most memory. */
#include "inspector/analysis/analysis.h"
#include "inspector/reports/heap.h"

static const struct column OBJECT_COLUMNS[] = {
    {"retained", "retained_size", format_size, COLUMN_RIGHT},
    {"external", "retained_external_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"share", "share", format_share, COLUMN_RIGHT},
    {"objects", "retained_count", format_plain, COLUMN_RIGHT},
    {"address", "address", format_address},
    {"type", "type", format_plain},
    {"held by", "holder", format_holder},
    {0},
};

static struct error *run_top(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    struct heap *heap = NULL;
    object_id under = NO_OBJECT;
    TRY(heap_source_open(invocation, SNAPSHOT_HOLDERS, &source));
    TRY(heap_source_graph(source, &heap));
    if (options->under_object)
        TRY(find_reached_object(heap, options->under_object, report, &under));

    show_heap_heading(source, report);
    if (options->under_object)
        show_object(heap, under, "under", report);
    else
        TRY(show_holders(source, invocation));

    g_autoptr(GArray) objects =
        largest_retainers(heap, under, options_limit(options, DEFAULT_TOP_ROWS));
    g_autoptr(json_t) rows = object_rows(heap, objects);
    add_shares(rows, retained_total(heap, under));
    if (rows_any_inexact(rows))
        note_uncertain(report);
    report_member(report, "objects", rows);
    report_table(report, NULL, OBJECT_COLUMNS, rows);
    return NULL;
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the holders and the objects that retain the most memory",
    .description =
        "To retain an object is to be its only way to stay alive. The holders' rows add up to the "
        "heap. The objects' rows nest, and the head of a list or tree stands for all of it.",
    .example = "--limit 5",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_LIMIT | OPTIONS_UNDER_OBJECT,
    .run = run_top,
};
