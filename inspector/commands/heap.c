#include "inspector/commands/sections.h"
#include "sql/embedded.h"

enum { DEFAULT_ROWS = 20 };

static const struct column SPACE_COLUMNS[] = {
    {"snapshot", "snapshot_id", format_plain, COLUMN_RIGHT | COLUMN_PER_PROCESS},
    {"space", "space", format_plain},
    {"objects", "count", format_plain, COLUMN_RIGHT},
    {"size", "size", format_size, COLUMN_RIGHT},
    {0},
};

static const struct column TYPE_COLUMNS[] = {
    {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_PER_PROCESS},
    {"size", "size", format_size, COLUMN_RIGHT},
    {"share", "share", format_share, COLUMN_RIGHT},
    {"objects", "count", format_plain, COLUMN_RIGHT},
    {"space", "space", format_plain, COLUMN_OPTIONAL},
    {"type", "type", format_plain},
    {0},
};

static struct error *run_heap(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, (struct needs){.parts = SNAPSHOT_CENSUS}, &source));
    TRY(source_narrow(source, invocation, "census"));
    TRY(require_part(source, report, "census"));

    g_autoptr(json_t) spaces = NULL;
    g_autoptr(json_t) types = NULL;
    TRY(rows_query(source->database, sql_heap_spaces, NO_VALUES, &spaces));
    TRY(rows_query(source->database, sql_heap_types, NO_VALUES, &types));
    report_note(report, "The census counts what is allocated, so it includes garbage that has not "
                        "been collected yet.");
    apply_limit(report, types, options_row_limit(invocation->options, DEFAULT_ROWS));

    report_member(report, "spaces", spaces);
    report_member(report, "types", types);
    show_heading(source, report);
    report_table(report, NULL, SPACE_COLUMNS, spaces);
    report_table(report, NULL, TYPE_COLUMNS, types);
    return NULL;
}

const struct command heap_command = {
    .name = "heap",
    .summary = "Count the objects in the heap, by type",
    .description = "It needs no recorder. Sizes include headers.\n"
                   "A live process is stopped while its heap is read.\n",
    .option_groups = OPTIONS_REPORT | OPTIONS_LIMIT,
    .run = run_heap,
};
