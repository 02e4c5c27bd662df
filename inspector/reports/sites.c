/* The table of the call sites that triggered collections. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

enum { DEFAULT_ROWS = 20 };

static const struct grouping {
    const char *name;
    const char *sql;
    struct column subject;
    bool shows_frames;
} GROUPINGS[] = {
    {"line", sql_sites_by_line, {"site", "function", format_site}},
    {"function", sql_sites_by_function, {"function", "function", format_site}},
    {"caller", sql_sites_by_caller, {"function, with all under it", "function", format_site}},
    {"stack", sql_sites_by_stack, {"site", "function", format_site}, .shows_frames = true},
    {"cause", sql_sites_by_cause, {"cause", "cause", format_plain}},
};

/* NULL if --by names no grouping. */
static const struct grouping *find_grouping(const struct options *options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(GROUPINGS); i++)
        if (!options->by || g_str_equal(options->by, GROUPINGS[i].name))
            return &GROUPINGS[i];
    return NULL;
}

struct error *check_sites_options(const struct options *options)
{
    if (options->sort && !sorts_by(options, "pause") && !sorts_by(options, "collections"))
        return error_usage("--sort takes collections or pause, not '%s'.", options->sort);
    if (find_grouping(options))
        return NULL;
    return error_usage("--by takes line, function, caller, stack or cause, not '%s'.", options->by);
}

static struct error *show_table(const struct source *source, struct report *report,
                                const struct grouping *grouping, json_t *rows, int64_t total)
{
    report_member(report, "sites", rows); /* JSON has only the query's columns */
    TRY(add_pids_and_shares(source, rows, "collections", total));
    const struct column columns[] = {
        {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_PER_PROCESS},
        {"collections", "collections", format_plain, COLUMN_RIGHT},
        {"share", "share", format_share, COLUMN_RIGHT},
        {"minor", "minor", format_plain, COLUMN_RIGHT},
        {"major", "major", format_plain, COLUMN_RIGHT},
        {"pause", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
        {"longest", "max_pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
        grouping->subject,
        {0},
    };
    report_table(report, NULL, columns, rows);
    return NULL;
}

static void show_totals(const struct source *source, const struct invocation *invocation,
                        const json_t *totals)
{
    const struct options *options = invocation->options;
    int64_t collections = row_integer(totals, "collections");
    int64_t compactions = row_integer(totals, "compactions");
    g_autofree char *length = formatted(format_duration, source->overview, "recorded_ns");
    report_printf(invocation->report, "%ld collection%s (%ld minor, %ld major", collections,
                  plural(collections), row_integer(totals, "minor"), row_integer(totals, "major"));
    if (compactions > 0)
        report_printf(invocation->report, "; %ld compaction%s", compactions, plural(compactions));
    bool is_filtered = filters_events(options) || options->scope.under;
    report_printf(invocation->report, ") %s %s\n", is_filtered ? "selected from" : "in", length);
}

struct error *show_sites(const struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    const struct grouping *grouping = find_grouping(invocation->options);
    g_autofree char *sql = statement_nest(
        sorts_by(invocation->options, "pause") ? sql_sites_sort_pause : sql_sites_sort_collections,
        grouping->sql);
    g_autoptr(json_t) totals = NULL;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query_one(source->database, sql_totals, NO_VALUES, &totals));
    TRY(rows_query(source->database, sql, NO_VALUES, &rows));

    apply_limit(invocation, rows, DEFAULT_ROWS);
    if (grouping->shows_frames)
        TRY(rows_add_frames(source->database, rows));
    if (rows_any_inexact(rows))
        note_inexact_sites(report);

    show_totals(source, invocation, totals);
    return show_table(source, report, grouping, rows, row_integer(totals, "collections"));
}
