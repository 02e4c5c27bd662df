#include "inspector/analysis/analysis.h"
#include "inspector/source/heap_source.h"
#include "sql/embedded.h"

enum { DEFAULT_ROWS = 10 };

#define RETAINED_COLUMNS                                                                           \
    {"retained", "retained_size", format_size, COLUMN_RIGHT},                                      \
        {"external", "retained_external_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},         \
        {"share", "share", format_share, COLUMN_RIGHT},                                            \
    {                                                                                              \
        "objects", "retained_count", format_plain, COLUMN_RIGHT                                    \
    }

static const struct column HOLDER_COLUMNS[] = {
    RETAINED_COLUMNS,
    {"largest", "address", format_address},
    {"kind", "kind", format_plain},
    {"holder", "name", format_holder},
    {0},
};

static const struct column OBJECT_COLUMNS[] = {
    RETAINED_COLUMNS,
    {"address", "address", format_address},
    {"type", "type", format_plain},
    {"held by", "holder", format_holder},
    {0},
};

static void add_shares(json_t *rows, uint64_t whole)
{
    for (size_t i = 0; whole && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        double retained = (double)row_integer(row, "retained_size") +
                          (double)row_integer(row, "retained_external_size");
        json_object_set_new(row, "share", json_real(retained / (double)whole));
    }
}

static size_t row_limit(const struct options *options)
{
    return options->limit < 0 ? DEFAULT_ROWS : (size_t)options->limit;
}

struct error *show_holders(const struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    size_t limit = row_limit(invocation->options);
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_top_holders, VALUES(value_known((int64_t)limit)), &rows));
    int64_t count = 0;
    TRY(statement_integer(source->database, "SELECT count(*) FROM holders WHERE retained_count > 0",
                          NO_VALUES, &count));
    if ((size_t)count > json_array_size(rows))
        report_note(report, "These are the first %zu of %ld holders; --limit 0 shows all.", limit,
                    count);
    add_shares(rows, retained_total(source->heap, NO_OBJECT));
    note_uncertain_rows(report, rows);
    report_member(report, "holders", rows);
    report_table(report, NULL, HOLDER_COLUMNS, rows);
    return NULL;
}

static struct error *run_top(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    struct heap *heap = NULL;
    object_id under = NO_OBJECT;
    TRY(heap_source_open(invocation, SNAPSHOT_HOLDERS, &source));
    TRY(heap_source_graph(source, &heap));
    if (options->inside)
        TRY(find_reached_object(heap, options->inside, report, &under));

    show_heap_heading(source, report);
    if (options->inside)
        show_object(heap, under, "under", report);
    else
        TRY(show_holders(source, invocation));

    g_autoptr(GArray) objects = largest_retainers(heap, under, row_limit(options));
    g_autoptr(json_t) rows = object_rows(heap, objects);
    add_shares(rows, retained_total(heap, under));
    note_uncertain_rows(report, rows);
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
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_LIMIT | OPTIONS_INSIDE,
    .run = run_top,
};
