/* The table of the call sites that triggered collections. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

/* With fewer collections, the standard error of a share can exceed 15 percentage points. */
enum { ENOUGH_COLLECTIONS = 10 };

static const struct grouping GROUPINGS[] = {
    {"line",
     sql_sites_by_line,
     {"site", "function", format_site},
     .outer_text_sql = sql_sites_merge_vias},
    {"function", sql_sites_by_function, {"function", "function", format_site}},
    {"caller", sql_sites_by_caller, {"function, including its callees", "function", format_site}},
    {"stack", sql_sites_by_stack, {"site", "function", format_site}, .shows_frames = true},
    {"cause", sql_sites_by_cause, {"cause", "cause", format_plain}},
    {"process", sql_sites_by_process, {"command", "command", format_command}},
    {0},
};

struct error *check_sites_options(const struct options *options)
{
    if (options->sort && !sorts_by(options, "pause") && !sorts_by(options, "collections"))
        return error_usage("--sort takes collections or pause, not '%s'.", options->sort);
    const struct grouping *grouping = find_grouping(GROUPINGS, options);
    if (grouping)
        return check_only_option(grouping, options);
    if (g_str_equal(options->by, "program"))
        return error_advise(error_usage("sites has no --by program."),
                            "The stats command adds up many processes by program, "
                            "and `sites --by process` lists each with its command.");
    return error_usage("--by takes line, function, caller, stack, cause or process, not '%s'.",
                       options->by);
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

static const char *alternative_to_sites(const struct source *source)
{
    if (has_samples(source))
        return "The allocs command shows what each site allocated.";
    return "Record for longer, or record with --allocations and use the allocs command.";
}

struct error *advise_on_few_collections(const struct source *source, char **advice)
{
    g_autoptr(json_t) totals = NULL;
    TRY(rows_query_one(source->database, sql_totals, NO_VALUES, &totals));
    int64_t collections = row_integer(totals, "collections");
    /* The sites of explicit collections owe nothing to chance. */
    int64_t unrequested = 0;
    TRY(statement_integer(source->database, sql_sites_unrequested, NO_VALUES, &unrequested));
    if (collections < ENOUGH_COLLECTIONS && unrequested > 0)
        *advice = g_strdup_printf(
            "The ranking of sites rests on only %ld collection%s, so it may be chance. %s",
            collections, plural(collections), alternative_to_sites(source));
    return NULL;
}

struct error *show_sites(const struct source *source, const struct invocation *invocation)
{
    const struct grouping *grouping = find_grouping(GROUPINGS, invocation->options);
    bool by_pause = sorts_by(invocation->options, "pause");
    const struct ranking ranking = {"sites",
                                    by_pause ? sql_sites_sort_pause : sql_sites_sort_collections,
                                    by_pause ? "pause_ns" : "collections"};
    g_autoptr(json_t) totals = NULL;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query_one(source->database, sql_totals, NO_VALUES, &totals));
    TRY(query_ranking(source, invocation, grouping, &ranking, &rows));
    if (rows_any_inexact(rows))
        note_inexact_sites(invocation->report);

    show_totals(source, invocation, totals);
    const struct column pid = {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL};
    const struct column count = {"collections", "collections", format_plain, COLUMN_RIGHT};
    const struct column share = {"share", "share", format_share, COLUMN_RIGHT};
    const struct column minor = {"minor", "minor", format_plain, COLUMN_RIGHT};
    const struct column major = {"major", "major", format_plain, COLUMN_RIGHT};
    const struct column pause = {"pause", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE};
    const struct column longest = {"longest", "max_pause_ns", format_duration,
                                   COLUMN_RIGHT | COLUMN_PAUSE};
    /* The share stands beside the figure that it is a share of. */
    const struct column count_first[] = {
        pid, count, share, minor, major, pause, longest, grouping->subject, {0}};
    const struct column pause_first[] = {
        pid, pause, share, longest, count, minor, major, grouping->subject, {0}};
    show_ranking(invocation->report, by_pause ? pause_first : count_first, rows, ranking.key,
                 totals);

    g_autofree char *advice = NULL;
    if (g_str_equal(grouping->subject.key, "function"))
        TRY(advise_on_few_collections(source, &advice));
    if (advice)
        report_note(invocation->report, "%s", advice);
    return NULL;
}
