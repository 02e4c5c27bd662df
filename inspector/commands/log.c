/* `gcwhy log`: a line for each collection, from a history or live with --follow. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

/* --follow prints a collection this long after its end, when other threads have ended their
 * pauses. */
#define SETTLING_NS (100 * NS_PER_MS)
#define POLL_INTERVAL_NS (50 * NS_PER_MS)

static void format_kind(GString *out, const json_t *row, const char *key)
{
    format_plain(out, row, key);
    if (row_integer(row, "compactions") > 0)
        g_string_append(out, "+compaction");
}

static const struct column COLUMNS[] = {
    {"time", "start_ns", format_clock},
    {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_PER_PROCESS},
    {"kind", "kind", format_kind},
    {"cause", "cause", format_plain},
    {"reason", "reason", format_plain, COLUMN_OPTIONAL},
    {"pause", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"heap before", "heap_before", format_size, COLUMN_RIGHT},
    {"heap after", "heap_after", format_size, COLUMN_RIGHT},
    {"resident", "resident_size", format_size, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"site", "function", format_site},
    {0},
};

/* Prints the last `limit` collections that ended before a time. Either may be 0 for no limit. */
static struct error *add_collections(const struct source *source, struct report *report,
                                     int64_t limit, int64_t ended_before)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    struct values values = VALUES(value_known(limit), value_known(ended_before));
    TRY(statement_prepare(source->database, sql_log, values, &statement));
    TRY(report_add_rows(report, source->database, statement));

    int64_t has_inexact = 0;
    g_autofree char *any_inexact = statement_nest(sql_log_any_inexact, sql_log);
    TRY(statement_integer(source->database, any_inexact, values, &has_inexact));
    if (has_inexact)
        note_inexact_sites(report);
    return NULL;
}

/* Prints the finished collections, and deletes them so that memory stays bounded. */
static struct error *print_finished(const struct source *source, struct report *report,
                                    int64_t limit)
{
    struct value settled = value_integer(0);
    TRY(statement_integer(source->database, sql_log_settled, VALUES(value_integer(SETTLING_NS)),
                          &settled.integer));
    if (settled.integer == 0)
        return NULL;
    TRY(add_collections(source, report, limit, settled.integer));
    report_flush(report);
    TRY(statement_run(source->database, sql_log_forget_pauses, VALUES(settled)));
    return statement_run(source->database, sql_log_forget_collections, VALUES(settled));
}

/* A process that has ended, even if it is not reaped yet, has no executable. */
static bool has_ended(const struct source *source)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", target_info(source->target)->pid);
    return !g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Says at once when the ring has wrapped between two reads. */
static struct error *warn_of_gap(const struct source *source, struct report *report, int64_t *lost)
{
    int64_t before = *lost;
    TRY(statement_integer(source->database, sql_log_overwritten, NO_VALUES, lost));
    if (*lost <= before)
        return NULL;
    g_autofree char *message = g_strdup_printf(
        "%ld events were overwritten in the recorder's ring buffer before they were read.",
        *lost - before);
    console_warn(report->console, message);
    report_note(report,
                "The log has gaps where events were overwritten before gcwhy could read them.");
    return NULL;
}

static struct error *follow(struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    int64_t lost = row_integer(source->overview, "overwritten_events");
    TRY(print_finished(source, report, invocation->options->limit));
    while (!report->console->is_closed) {
        g_usleep(POLL_INTERVAL_NS / NS_PER_US);
        CLEANUP(error) struct error *error = source_read_history(source);
        if (has_ended(source)) {
            report_note(report, "The process has ended. Collections since the last read, a moment "
                                "before, are not shown.");
            break;
        }
        if (error)
            return g_steal_pointer(&error);
        TRY(warn_of_gap(source, report, &lost));
        TRY(print_finished(source, report, 0));
    }
    TRY(add_collections(source, report, 0, 0));
    return warn_of_history(source, report);
}

static struct error *run_log(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (options->wants_follow && !options->pid)
        return error_usage("--follow needs a live process, given with -p PID.");
    if (options->wants_follow && options->until)
        return error_usage("--follow and --until do not go together.");
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, (struct needs){.history = HISTORY_REQUIRED}, &source));
    TRY(source_apply_scope(source, invocation, NULL));
    TRY(require_history(source, invocation));
    if (!options->wants_follow)
        TRY(note_lost_events(source, invocation->report, "The log covers"));

    TRY(use_relative_paths(source, invocation));
    report_begin_list(invocation->report, "collections", COLUMNS);
    if (options->wants_follow)
        TRY(follow(source, invocation));
    else
        TRY(add_collections(source, invocation->report, options->limit, 0));
    if (invocation->report->list_length == 0)
        report_printf(invocation->report, "No collections.\n");
    report_end_list(invocation->report);
    return NULL;
}

const struct command log_command = {
    .name = "log",
    .summary = "Print a line for each collection",
    .description = "The pause of a collection is the sum of all its pauses, on all threads. "
                   "--limit keeps the last lines.",
    .example = "--longer-than 10ms",
    .option_groups = OPTIONS_REPORT | OPTIONS_EVENTS | OPTIONS_LIMIT | OPTIONS_FOLLOW,
    .run = run_log,
};
