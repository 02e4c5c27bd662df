#include "inspector/source/warnings.h"

#include "sql/embedded.h"

bool has_history(const struct source *source)
{
    return row_integer(source->overview, "histories") > 0;
}

int64_t count_missing_events(const struct source *source)
{
    return row_integer(source->overview, "overwritten_events") +
           row_integer(source->overview, "dropped_events");
}

bool has_samples(const struct source *source)
{
    return row_integer(source->overview, "samplings") > 0;
}

bool filters_events(const struct options *options)
{
    return options->since || options->until || scope_filters_events(&options->scope);
}

const char *history_advice(const struct invocation *invocation)
{
    if (invocation->debugger)
        return "`gc-record` records from then on. It costs least before `run`.";
    return "Start the program with `gcwhy record` or `gcwhy run`, or record it from now on with "
           "`gcwhy record -p PID`.";
}

/* Matches the stored warnings that concern only the reports on a heap. */
#define MISSING_SNAPSHOT_GLOB value_text("* heap snapshot* missing[:.]*")

/* Adds a warning for each row of a query that has the columns `pid` and `message`. */
static struct error *warn_of_rows(const struct source *source, struct report *report,
                                  const char *sql, struct values values)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql, values, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *message = row_text(row, "message") ?: "";
        if (report->style.has_several_processes)
            report_warn(report, "process %ld: %s", row_integer(row, "pid"), message);
        else
            report_warn(report, "%s", message);
    }
    return NULL;
}

struct error *warn_of_history(const struct source *source, struct report *report)
{
    return warn_of_rows(source, report, sql_warnings_history, VALUES(MISSING_SNAPSHOT_GLOB));
}

struct error *warn_of_missing_samples(const struct source *source, struct report *report)
{
    return warn_of_rows(source, report, sql_warnings_sampling, NO_VALUES);
}

struct error *warn_of_snapshot(const struct source *source, struct report *report, const char *part)
{
    return warn_of_rows(source, report, sql_warnings_snapshot,
                        VALUES(value_text(part), MISSING_SNAPSHOT_GLOB));
}

struct error *require_history(const struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    if (!has_history(source)) {
        g_autoptr(json_t) warning = NULL;
        TRY(rows_query_one(source->database, sql_warnings_all, NO_VALUES, &warning));
        if (row_text(warning, "message"))
            return error_new("%s: %s", source->name, row_text(warning, "message"));
        return error_advise(
            error_new("%s has no history of collections: the recorder was not in the program.",
                      source->name),
            "%s", history_advice(invocation));
    }
    if (report->style.pauses_are_lower_bounds)
        report_note(report, "Pause times are lower bounds (" LOWER_BOUND_MARK
                            "): some of the collector's work is hidden from the recorder, such as "
                            "libgc's incremental marking. docs/support.md says when that happens.");
    if (row_integer(source->overview, "times_are_disturbed"))
        report_note(report, DISTURBED_TIMES_NOTE);
    return warn_of_history(source, report);
}

struct error *require_part(const struct source *source, struct report *report, const char *part)
{
    int64_t snapshots = 0;
    TRY(statement_integer(source->database, sql_snapshot_count, NO_VALUES, &snapshots));
    if (snapshots == 0)
        return error_advise(error_new("%s holds no %s.", source->name, part),
                            "Read a core or a stopped or live process, or what was exported from "
                            "one. A recording has that only with --heap.");
    return warn_of_snapshot(source, report, part);
}

struct error *explain_missing_heap(const struct source *source)
{
    g_autoptr(json_t) warning = NULL;
    TRY(rows_query_one(source->database, sql_warnings_missing_heap, VALUES(MISSING_SNAPSHOT_GLOB),
                       &warning));
    const char *message = row_text(warning, "message");
    if (!message)
        return NULL;
    struct error *error = error_new("%s: %s", source->name, message);
    if (strstr(message, "without calling exit") || strstr(message, "of an exit"))
        return error_advise(error, "Record again with --heap-every S or --heap-at SIZE, which take "
                                   "snapshots while the program runs.");
    return error;
}

struct error *note_lost_events(const struct source *source, struct report *report,
                               const char *subject)
{
    int64_t gaps = row_integer(source->overview, "gap_events");
    int64_t lost = count_missing_events(source) - gaps;
    if (gaps > 0)
        report_note(report,
                    "%s only the events that were kept: %ld were lost before they could be "
                    "stored, so there are gaps.",
                    subject, gaps);
    if (lost <= 0)
        return NULL;
    g_autoptr(json_t) window = NULL;
    TRY(rows_query_one(source->database, sql_kept_window,
                       VALUES(value_integer(row_integer(source->overview, "ended_at"))), &window));
    g_autofree char *length = formatted(format_duration, window, "length");
    g_autofree char *since = formatted(format_clock, window, "since");
    g_autofree char *whole = formatted(format_duration, source->overview, "recorded_ns");
    report_add_message(row_integer(window, "misses_some") ? report->warnings : report->notes,
                       "%s only the last %s of %s, from %s: %s, and %ld earlier event%s lost.",
                       subject, length, whole, since,
                       row_integer(source->overview, "dropped_events")
                           ? "the database reached its --max-size"
                           : "the recorder's ring buffer was full",
                       lost, lost == 1 ? " is" : "s are");
    return NULL;
}

void note_inexact_sites(struct report *report)
{
    report_note(report,
                "OCaml puts some collections off until a later allocation, so those may be due to "
                "other code than the site shown. JSON, SQL and profiles call them inexact.");
}

void note_estimates(struct report *report)
{
    report_note(report, "Figures marked " ESTIMATE_MARK
                        " are estimates. External sizes count the blocks from malloc that objects "
                        "point to, and shares of allocation sites come from samples.");
}

struct error *warn_of_truncated_stacks(const struct source *source, struct report *report,
                                       const char *unit)
{
    int64_t count = 0;
    TRY(statement_integer(source->database, sql_truncated_stacks, VALUES(value_text(unit)),
                          &count));
    if (count > 0)
        report_warn(report,
                    "the stacks of %ld %s%s were too deep to keep whole, so the figures of "
                    "their callers are lower bounds.",
                    count, unit, plural(count));
    return NULL;
}
