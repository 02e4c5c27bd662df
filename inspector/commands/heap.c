/* `gcwhy heap`: memory by part and by type, or the largest objects of a type. */
#include "inspector/reports/heap.h"
#include "inspector/analysis/analysis.h"
#include "inspector/reports/memory.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

static const struct column INSTANCE_COLUMNS[] = {
    {"size", "size", format_size, COLUMN_RIGHT},
    {"external", "external_size", format_external, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"retained", "retained_size", format_size, COLUMN_RIGHT},
    {"address", "address", format_address},
    {"type", "type", format_plain},
    {"held by", "holder", format_holder},
    {0},
};

/* Replaces the table heap_by_type with the counts of the marked objects. */
static struct error *replace_census(const struct source *source, const struct heap *heap)
{
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(struct census_row));
    g_autoptr(GArray) spaces = g_array_new(false, false, sizeof(struct census_row));
    TRY(census_compute(heap, OBJECT_MARK, types, spaces));
    TRY(statement_run_script(source->database, sql_heap_clear_types));
    return heap_tables_write_census(source->database, "temp.heap_by_type",
                                    row_integer(source->chosen_snapshot, "id"), types);
}

static struct error *show_instances(const struct heap *heap, const bool *is_wanted,
                                    const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    size_t limit = options_limit(options, DEFAULT_HEAP_ROWS);
    g_autoptr(GArray) objects =
        largest_instances(heap, is_wanted, options->under_object ? OBJECT_MARK : 0, limit);
    g_autoptr(json_t) rows = object_rows(heap, objects);
    if (rows_any_inexact(rows))
        note_uncertain(invocation->report);
    note_if_estimated(invocation->report, rows);
    report_member(invocation->report, "objects", rows);
    for (size_t i = 0; i < objects->len; i++) /* the rows of garbage lack two columns */
        json_object_update_missing_new(json_array_get(rows, i),
                                       json_pack("{sn sn}", "retained_size", "holder"));
    report_table(invocation->report, NULL, INSTANCE_COLUMNS, rows);
    return NULL;
}

static struct error *show_selection(struct source *source, const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct heap *heap = NULL;
    struct under under = WHOLE_HEAP;
    g_autofree bool *is_wanted = NULL;
    TRY(heap_source_graph(source, &heap));
    if (options->type)
        TRY(find_types(heap, options->type, &is_wanted));
    if (options->under_object) {
        TRY(find_under(heap, options->under_object, invocation->report, &under));
        retained_mark(heap, under);
    }
    show_heap_heading(source, invocation->report);
    if (options->under_object)
        show_under(heap, under, invocation->report);
    if (is_wanted)
        return show_instances(heap, is_wanted, invocation);
    TRY(replace_census(source, heap));
    return show_types(source, invocation);
}

static struct error *run_heap(const struct invocation *invocation)
{
    bool is_selection = invocation->options->type || invocation->options->under_object;
    CLEANUP(source) struct source *source = NULL;
    TRY(heap_source_open(invocation, is_selection ? SNAPSHOT_HOLDERS : 0, &source));
    if (is_selection)
        return show_selection(source, invocation);
    show_heap_heading(source, invocation->report);
    TRY(show_dominant_part(source, invocation->report));
    return show_census(source, invocation);
}

const struct command heap_command = {
    .name = "heap",
    .summary = "Split resident memory into its parts, and count the objects by type",
    .description = "Sizes include headers. --type lists the largest objects of a type instead.",
    .example = "--limit 5",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_LIMIT | OPTIONS_TYPE | OPTIONS_UNDER_OBJECT,
    .run = run_heap,
};
