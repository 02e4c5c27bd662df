/* The summary, histogram and tables of the pauses that the collector caused. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

enum { DEFAULT_WORST = 3 };

static const struct column HISTOGRAM_COLUMNS[] = {
    {"at least", "from_ns", format_duration, COLUMN_RIGHT},
    {"under", "to_ns", format_duration, COLUMN_RIGHT},
    {"pauses", "pauses", format_plain, COLUMN_RIGHT},
    {"total", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"", "share", .flags = COLUMN_BAR},
    {0},
};

static const struct column PHASE_COLUMNS[] = {
    {"phase", "phase", format_plain},
    {"pauses", "pauses", format_plain, COLUMN_RIGHT},
    {"total", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"longest", "max_pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {0},
};

static const struct column THREAD_COLUMNS[] = {
    {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_PER_PROCESS},
    {"thread", "thread", format_plain, COLUMN_RIGHT},
    {"domain", "domain", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"pauses", "pauses", format_plain, COLUMN_RIGHT},
    {"total", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"longest", "max_pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {0},
};

static const struct column PROCESS_COLUMNS[] = {
    {"pid", "pid", format_plain, COLUMN_RIGHT},
    {"pauses", "pauses", format_plain, COLUMN_RIGHT},
    {"total", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"longest", "max_pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"of wall time", "wall_share", format_share, COLUMN_RIGHT | COLUMN_PAUSE},
    {"command", "command", format_command},
    {0},
};

static const struct column WORST_COLUMNS[] = {
    {"pause", "duration_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"time", "start_ns", format_clock},
    {"phase", "phase", format_plain},
    {"cause", "cause", format_plain},
    {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_PER_PROCESS},
    {"thread", "thread", format_plain, COLUMN_RIGHT},
    {"site", "function", format_site},
    {0},
};

static bool is_from(const struct source *source, const char *kind)
{
    return g_strcmp0(row_text(source->overview, "source"), kind) == 0;
}

/* The process's CPU time is known only for the whole recording, so a time filter gives no share. */
static json_t *cpu_share(const struct source *source, const struct options *options,
                         const json_t *summary)
{
    bool has_lost_events = count_missing_events(source) > 0;
    bool covers_all =
        !options->since && !options->until && !(filters_events(options) && has_lost_events);
    int64_t paused = row_integer(summary, "cpu_ns");
    int64_t whole = row_integer(summary, "process_cpu_ns");
    if (!covers_all || !row_has(summary, "cpu_ns") || whole <= 0 || paused > whole)
        return json_null();
    return json_real((double)paused / (double)whole);
}

/* Adds the keys of pauses_idle.sql, which are null if no process was idle. */
static struct error *add_idle_processes(const struct source *source, json_t *summary)
{
    g_autofree char *sql = statement_nest(sql_pauses_idle, sql_pauses_by_process);
    g_autoptr(json_t) idle = NULL;
    if (row_integer(source->overview, "histories") > 1)
        TRY(rows_query_one(source->database, sql, NO_VALUES, &idle));
    else
        idle = json_pack("{sn sn sn}", "idle_processes", "idle_parents", "busy_wall_share");
    json_object_update(summary, idle);
    return NULL;
}

struct error *query_pause_summary(const struct source *source, const struct options *options,
                                  json_t **summary)
{
    g_autoptr(json_t) from_events = NULL;
    TRY(rows_query_one(source->database, sql_totals, NO_VALUES, summary));
    TRY(statement_run_script(source->database, sql_pauses_summarize));
    TRY(rows_query_one(source->database, sql_pauses_summary, NO_VALUES, &from_events));
    json_object_update(*summary, from_events);
    json_object_set_new(*summary, "cpu_share", cpu_share(source, options, *summary));

    bool are_lower_bounds = row_integer(source->overview, "times_are_lower_bounds");
    bool has_gaps = row_integer(source->overview, "gap_events") > 0;
    json_object_set_new(*summary, "times_are_lower_bounds", json_integer(are_lower_bounds));
    json_object_set_new(*summary, "times_are_disturbed",
                        json_integer(row_integer(source->overview, "times_are_disturbed")));
    json_object_set_new(*summary, "wall_share_is_lower_bound",
                        json_integer(are_lower_bounds || has_gaps));
    return add_idle_processes(source, *summary);
}

static void append_share_of(GString *out, const json_t *summary, const char *share,
                            const char *whole, const char *mark)
{
    g_autofree char *percent = formatted(format_share, summary, share);
    g_string_append_printf(out, ", %s%s of ", mark, *mark && *percent == '<' ? "0.0%" : percent);
    format_duration(out, summary, whole);
}

static void print_summary(struct report *report, const json_t *summary, int64_t processes)
{
    static const char *const RANKS[][2] = {
        {"median", "p50_ns"}, {"90%", "p90_ns"},           {"99%", "p99_ns"},
        {"99.9%", "p999_ns"}, {"longest", "max_pause_ns"},
    };
    const char *mark = report->style.pauses_are_lower_bounds ? LOWER_BOUND_MARK : "";
    int64_t count = row_integer(summary, "pauses");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_append_printf(text, "%ld pause%s: %s", count, plural(count), mark);
    format_duration(text, summary, "pause_ns");
    g_string_append(text, " in all");
    if (row_has(summary, "wall_share")) {
        append_share_of(text, summary, "wall_share", "window_ns",
                        row_integer(summary, "wall_share_is_lower_bound") ? LOWER_BOUND_MARK : "");
        bool is_all = row_integer(summary, "kept_pauses") >= count;
        g_string_append(text, is_all ? " wall time" : " wall time (where pauses were kept)");
        if (processes > 1)
            g_string_append_printf(text, " summed over %ld processes", processes);
    }
    if (row_has(summary, "cpu_ns")) {
        format_duration(g_string_append(g_string_append(text, "; "), mark), summary, "cpu_ns");
        g_string_append(text, " on the CPU");
    }
    if (row_has(summary, "cpu_share")) {
        append_share_of(text, summary, "cpu_share", "process_cpu_ns", mark);
        g_string_append(text, " CPU time");
    }
    for (size_t i = 0; count > 0 && i < G_N_ELEMENTS(RANKS); i++) {
        g_string_append_printf(text, "%s%s %s", i == 0 ? "\n" : ", ", RANKS[i][0], mark);
        format_duration(text, summary, RANKS[i][1]);
    }
    report_paragraph(report);
    report_printf(report, "%s\n", text->str);
}

static void note_idle_processes(struct report *report, const json_t *summary)
{
    int64_t idle = row_integer(summary, "idle_processes");
    bool are_parents = row_integer(summary, "idle_parents") == idle;
    g_autofree char *busy_share = formatted(format_share, summary, "busy_wall_share");
    report_note(report,
                "%ld of the processes hardly paused, or only at the start%s. In the others, pauses "
                "took %s%s of the "
                "wall time.",
                idle, are_parents ? ", as is usual for an idle master" : "",
                row_integer(summary, "wall_share_is_lower_bound") ? "at least " : "", busy_share);
}

struct error *show_pause_summary(const struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    g_autoptr(json_t) summary = NULL;
    TRY(query_pause_summary(source, invocation->options, &summary));
    report_member(report, "summary", summary);
    print_summary(report, summary, row_integer(source->overview, "histories"));

    if (is_from(source, "core"))
        report_note(report, "In a core, wall time ends at the last event, not at the dump.");
    if (is_from(source, "debugger"))
        report_note(report,
                    "In a debugger, wall time ends at the last event and includes earlier stops.");
    if (report->style.has_several_processes && !report->is_summary)
        report_note(report, "Times are summed over the processes. `pauses --by process` lists the "
                            "processes, and --process PID selects one.");
    if (row_has(summary, "busy_wall_share"))
        note_idle_processes(report, summary);
    return note_lost_events(source, report,
                            filters_events(invocation->options)
                                ? "With a filter, the figures cover"
                                : "The count, total, CPU share and longest pause are complete, but "
                                  "the other figures on pauses cover");
}

static struct error *show_breakdown(const struct source *source, struct report *report,
                                    const char *key, const char *sql, const struct column *columns)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql, NO_VALUES, &rows));
    report_member(report, key, rows);
    report_table(report, NULL, columns, rows);
    return NULL;
}

struct error *show_pause_histogram(const struct source *source, struct report *report)
{
    TRY(statement_run_script(source->database, sql_pauses_groups));
    TRY(show_breakdown(source, report, "histogram", sql_pauses_histogram, HISTOGRAM_COLUMNS));
    return show_breakdown(source, report, "phases", sql_pauses_by_phase, PHASE_COLUMNS);
}

struct error *show_pauses_by_thread(const struct source *source, struct report *report)
{
    return show_breakdown(source, report, "threads", sql_pauses_by_thread, THREAD_COLUMNS);
}

struct error *show_pauses_by_process(const struct source *source, struct report *report)
{
    return show_breakdown(source, report, "processes", sql_pauses_by_process, PROCESS_COLUMNS);
}

struct error *show_worst_pauses(const struct source *source, const struct invocation *invocation)
{
    int64_t limit = (int64_t)options_limit(invocation->options, DEFAULT_WORST);
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_pauses_worst, VALUES(value_integer(limit ?: -1)), &rows));
    TRY(rows_add_frames(source->database, rows));
    TRY(use_relative_paths(source, invocation));
    report_member(invocation->report, "worst", rows);
    invocation->report->style.folds_frames = true;
    report_table(invocation->report, "The longest", WORST_COLUMNS, rows);
    return NULL;
}
