#include "inspector/commands/sections.h"
#include "sql/embedded.h"

enum { DEFAULT_ROWS = 20 };

static const struct grouping {
    const char *name;
    const char *sql;
    struct column subject;
    bool shows_frames;
} GROUPINGS[] = {
    {"line", "SELECT * FROM gc_sites", {"site", "function", format_site}},
    {"function", sql_sites_by_function, {"function", "function", format_site}},
    {"caller",
     "SELECT * FROM gc_functions",
     {"function, with all under it", "function", format_site}},
    {"stack", sql_sites_by_stack, {"site", "function", format_site}, .shows_frames = true},
    {"cause", sql_sites_by_cause, {"cause", "cause", format_plain}},
};

struct ranking {
    const struct grouping *grouping;
    const char *order;
};

static struct error *choose_ranking(const struct options *options, struct ranking *ranking)
{
    *ranking = (struct ranking){GROUPINGS, "collections DESC, pause_ns DESC"};
    if (g_strcmp0(options->sort, "pause") == 0)
        ranking->order = "pause_ns DESC, collections DESC";
    else if (options->sort && !g_str_equal(options->sort, "collections"))
        return error_usage("--sort takes collections or pause, not '%s'.", options->sort);

    for (size_t i = 0; i < G_N_ELEMENTS(GROUPINGS); i++)
        if (!options->by || g_str_equal(options->by, GROUPINGS[i].name)) {
            ranking->grouping = &GROUPINGS[i];
            return NULL;
        }
    return error_usage("--by takes line, function, caller, stack or cause, not '%s'.", options->by);
}

static struct error *query_ranking(const struct source *source, struct ranking ranking,
                                   json_t **rows)
{
    g_autofree char *sql =
        g_strdup_printf("WITH ranked AS MATERIALIZED (%s) SELECT * FROM ranked ORDER BY %s",
                        ranking.grouping->sql, ranking.order);
    return rows_query(source->database, sql, NO_VALUES, rows);
}

static struct error *show_table(const struct source *source, struct report *report,
                                const struct grouping *grouping, const json_t *rows, int64_t total)
{
    g_autoptr(json_t) shown = NULL;
    TRY(copy_with_shares(source, rows, "collections", total, &shown));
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
    report_table(report, NULL, columns, shown);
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
    struct ranking ranking;
    TRY(choose_ranking(invocation->options, &ranking));
    g_autoptr(json_t) totals = NULL;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query_one(source->database, sql_totals, NO_VALUES, &totals));
    TRY(query_ranking(source, ranking, &rows));

    apply_limit(report, rows, options_row_limit(invocation->options, DEFAULT_ROWS));
    if (ranking.grouping->shows_frames)
        TRY(rows_add_frames(source->database, rows));
    if (rows_contain(rows, "exact", 0))
        note_inexact_sites(report);

    show_totals(source, invocation, totals);
    report_member(report, "sites", rows);
    return show_table(source, report, ranking.grouping, rows, row_integer(totals, "collections"));
}

/* Without history, the one site that can be known is that of a collection in progress. */
static struct error *show_only_in_progress(const struct source *source,
                                           const struct invocation *invocation)
{
    g_autoptr(json_t) rows = NULL;
    TRY(query_in_progress(source, &rows));
    if (json_array_size(rows) == 0)
        return require_history(source, invocation);
    g_autoptr(json_t) no_sites = json_array();
    show_heading(source, invocation->report);
    report_member(invocation->report, "sites", no_sites);
    show_in_progress(invocation->report, rows);
    report_note(invocation->report,
                "Earlier collections are unknown: the recorder was not in the program. %s",
                history_advice(invocation));
    return warn_of_snapshot(source, invocation->report, "stacks");
}

static struct error *run_sites(const struct invocation *invocation)
{
    struct ranking ranking;
    TRY(choose_ranking(invocation->options, &ranking));
    struct needs needs = {.history = HISTORY_REQUIRED, .parts_without_history = SNAPSHOT_STACKS};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, needs, &source));
    TRY(source_narrow(source, invocation, "stacks"));
    if (!has_history(source))
        return show_only_in_progress(source, invocation);

    TRY(require_history(source, invocation));
    if (filters_events(invocation->options))
        TRY(note_lost_events(source, invocation->report, "With a filter, the figures cover"));
    if (invocation->options->scope.under)
        TRY(note_unknown_function(source, invocation));
    if (invocation->options->scope.under || g_str_equal(ranking.grouping->name, "caller"))
        TRY(warn_of_cut_stacks(source, invocation->report));
    show_heading(source, invocation->report);
    return show_sites(source, invocation);
}

const struct command sites_command = {
    .name = "sites",
    .summary = "Show the call sites that triggered collections",
    .description =
        "A site is the innermost frame outside the runtime and the standard library. It is charged "
        "the collections that it started and the pauses that it paid for. A trigger is only the "
        "last straw: a periodic loop can put all of them on one of its lines. --by caller charges "
        "every function on the stack, so its rows overlap.",
    .example = "--by function --sort pause",
    .option_groups = OPTIONS_REPORT | OPTIONS_EVENTS | OPTIONS_SITES | OPTIONS_SKIP | OPTIONS_LIMIT,
    .run = run_sites,
};
