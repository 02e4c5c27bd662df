#include "inspector/source/heap_source.h"

static const struct column COLUMNS[] = {
    {"address", "address", format_address},
    {"type", "type", format_remark, COLUMN_OPTIONAL},
    {"field", "field", format_remark, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"word", "word", format_address},
    {"problem", "problem", format_plain},
    {0},
};

static struct error *run_verify(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    TRY(heap_source_open(invocation, 0, &source));
    g_autoptr(json_t) summary = NULL;
    g_autoptr(json_t) faults = NULL;
    TRY(rows_query_one(source->database,
                       "SELECT (SELECT sum(count + garbage_count) FROM heap_by_space) AS objects, "
                       "faults FROM snapshots",
                       NO_VALUES, &summary));
    TRY(rows_query(source->database,
                   "SELECT address, type, field, word, problem FROM main.faults WHERE snapshot_id "
                   "IN chosen_snapshots ORDER BY rowid",
                   NO_VALUES, &faults));
    apply_limit(report, faults, options_row_limit(invocation->options, DEFAULT_HEAP_ROWS));

    int64_t count = row_integer(summary, "faults");
    show_heap_heading(source, report);
    report_member(report, "summary", summary);
    report_member(report, "faults", faults);
    report_printf(report, "%ld objects checked: ", row_integer(summary, "objects"));
    if (count == 0) {
        report_printf(report, "nothing is broken%s.\n",
                      json_array_size(report->warnings) ? " in what could be read" : "");
        return NULL;
    }
    report_printf(report, "%ld fault%s.\n", count, plural(count));
    report_table(report, NULL, COLUMNS, faults);
    /* The others would only send the reader here. */
    json_array_clear(report->warnings);
    report_warn(report,
                "the heap is not sound. Suspect C code or unsafe writes, unless a thread was "
                "in the collector or allocating, as the stats and stack commands show.");
    return NULL;
}

const struct command verify_command = {
    .name = "verify",
    .summary = "Check the heap's structure, and name what is broken",
    .description = "It checks every header, and the pointers of all that is reachable. The exit "
                   "status is 3 if anything is broken, or could not be checked.",
    .example = "",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_LIMIT,
    .run = run_verify,
};
