/* `gcwhy verify`: lists the broken headers and pointers that the heap walk found. */
#include "inspector/reports/heap.h"
#include "sql/embedded.h"

static const struct column COLUMNS[] = {
    {"address", "address", format_address},
    {"type", "type", format_or_blank, COLUMN_OPTIONAL},
    {"field", "field", format_or_blank, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"word", "word", format_address},
    {"problem", "problem", format_plain},
    {0},
};

static struct error *run_verify(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    TRY(heap_source_open(invocation, 0, &source));
    if (row_is_of_dump(source->chosen_snapshot))
        return refuse_dump(source, "headers or pointers to check");
    g_autoptr(json_t) summary = NULL;
    g_autoptr(json_t) faults = NULL;
    TRY(rows_query_one(source->database, sql_verify_summary, NO_VALUES, &summary));
    TRY(rows_query(source->database, sql_verify_faults, NO_VALUES, &faults));
    apply_limit(invocation, faults, DEFAULT_HEAP_ROWS);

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
    /* The other warnings would only advise running verify. */
    json_array_clear(report->warnings);
    report_warn(report, "the heap is corrupt. Suspect C code or unsafe writes, unless a thread was "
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
