/* `gcwhy stats`: the runtime's counters and settings, and any collection in progress. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

static struct error *warn_of_missing_counters(const struct source *source, struct report *report)
{
    g_autoptr(json_t) missing = NULL;
    TRY(rows_query_one(source->database, sql_stats_without_counters, NO_VALUES, &missing));
    if (row_text(missing, "pids"))
        report_warn(report,
                    "there are no counters of process %s: a recording takes them only when a "
                    "program exits normally.",
                    row_text(missing, "pids"));
    return NULL;
}

static struct error *run_stats(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    struct needs needs = {.history = HISTORY_OPTIONAL,
                          .parts = SNAPSHOT_COUNTERS | SNAPSHOT_STACKS};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, needs, &source));
    TRY(source_apply_scope(source, invocation, "counters"));

    g_autoptr(json_t) in_progress = NULL;
    TRY(query_in_progress(source, &in_progress));
    TRY(show_processes(source, report));
    show_in_progress(report, in_progress);

    if (json_array_size(in_progress) > 0)
        TRY(warn_of_snapshot(source, report, "stacks"));
    if (!has_history(source))
        TRY(warn_of_history(source, report));
    TRY(warn_of_missing_counters(source, report));
    return warn_of_snapshot(source, report, "counters");
}

const struct command stats_command = {
    .name = "stats",
    .summary = "Show the runtime, its counters and settings, and any collection in progress",
    .description = "It needs no recorder. A counter that is not exact says why. A live process is "
                   "stopped for a moment.",
    .example = "--json",
    .option_groups = OPTIONS_REPORT,
    .run = run_stats,
};
