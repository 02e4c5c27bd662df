/* The table of the call sites that triggered collections. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

static const struct grouping GROUPINGS[] = {
    {"line", sql_sites_by_line, {"site", "function", format_site}},
    {"function", sql_sites_by_function, {"function", "function", format_site}},
    {"caller", sql_sites_by_caller, {"function, with all under it", "function", format_site}},
    {"stack", sql_sites_by_stack, {"site", "function", format_site}, .shows_frames = true},
    {"cause", sql_sites_by_cause, {"cause", "cause", format_plain}},
    {0},
};

struct error *check_sites_options(const struct options *options)
{
    if (options->sort && !sorts_by(options, "pause") && !sorts_by(options, "collections"))
        return error_usage("--sort takes collections or pause, not '%s'.", options->sort);
    if (find_grouping(GROUPINGS, options))
        return NULL;
    return error_usage("--by takes line, function, caller, stack or cause, not '%s'.", options->by);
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
    const struct grouping *grouping = find_grouping(GROUPINGS, invocation->options);
    bool by_pause = sorts_by(invocation->options, "pause");
    g_autoptr(json_t) totals = NULL;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query_one(source->database, sql_totals, NO_VALUES, &totals));
    TRY(query_ranking(source, invocation, grouping,
                      by_pause ? sql_sites_sort_pause : sql_sites_sort_collections, &rows));
    if (rows_any_inexact(rows))
        note_inexact_sites(invocation->report);

    show_totals(source, invocation, totals);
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
    return show_ranking(source, invocation->report, columns, rows, "collections", totals);
}
