/* The table of the call sites that allocated the most, according to the recorder's samples. */
#include "inspector/reports/live_sites.h"
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

static const struct grouping GROUPINGS[] = {
    {"line", sql_allocs_by_line, {"site", "function", format_site}},
    {"function", sql_allocs_by_function, {"function", "function", format_site}},
    {"caller",
     sql_allocs_by_function,
     {"function, including its callees", "function", format_site},
     .outer_sql = sql_allocs_by_caller},
    {"stack", sql_allocs_by_stack, {"site", "function", format_site}, .shows_frames = true},
    {"process", sql_allocs_by_process, {"command", "command", format_command}},
    {0},
};

struct error *check_allocs_options(const struct options *options)
{
    if (options->sort && !sorts_by(options, "allocated") && !sorts_by(options, "promoted") &&
        !sorts_by(options, "live"))
        return error_usage("--sort takes allocated, promoted or live, not '%s'.", options->sort);
    const struct grouping *grouping = find_grouping(GROUPINGS, options);
    if (grouping)
        return check_only_option(grouping, options);
    return error_usage("--by takes line, function, caller, stack or process, not '%s'.",
                       options->by);
}

static void format_estimate(GString *out, const json_t *row, const char *key)
{
    if (row_has(row, key))
        g_string_append(out, ESTIMATE_MARK);
    format_size(out, row, key);
}

static formatter *format_for_bytes(const json_t *summary)
{
    return row_integer(summary, "is_estimate") ? format_estimate : format_size;
}

static void show_summary(struct report *report, const json_t *summary, bool is_selection)
{
    int64_t samples = row_integer(summary, "samples");
    g_autofree char *bytes = formatted(format_for_bytes(summary), summary, "bytes");
    report_member(report, "summary", summary);
    g_autofree char *live = formatted(format_for_bytes(summary), summary, "live_bytes");
    bool has_bytes = row_has(summary, "bytes");
    report_printf(report, "%s %s%s, ", has_bytes ? bytes : live, has_bytes ? "allocated" : "live",
                  is_selection ? " in the selection" : "");
    g_autofree char *promoted = formatted(format_for_bytes(summary), summary, "promoted_bytes");
    if (row_has(summary, "promoted_bytes"))
        report_printf(report, "%s of it promoted, ", promoted);
    if (has_bytes && row_has(summary, "live_bytes"))
        report_printf(report, "%s of it live, ", live);
    report_printf(report,
                  row_integer(summary, "is_estimate") ? "estimated from %ld sample%s\n"
                                                      : "in %ld allocation%s\n",
                  samples, plural(samples));
}

struct error *note_sampling(const struct source *source, struct report *report)
{
    g_autoptr(json_t) summary = NULL;
    TRY(rows_query_one(source->database, sql_allocs_summary, NO_VALUES, &summary));
    g_autofree char *interval = formatted(format_size, summary, "interval_bytes");
    if (row_integer(summary, "is_estimate"))
        report_note(report,
                    "Bytes are estimates (" ESTIMATE_MARK
                    "), from a sample every %s on average. The "
                    "standard error is 10%% for a row with 100 samples, and 1%% with 10,000.",
                    interval);
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_allocs_coverage, NO_VALUES, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++)
        report_note(report, "%s", row_text(json_array_get(rows, i), "coverage") ?: "");
    return warn_of_missing_samples(source, report);
}

static const char *order_of(const struct options *options)
{
    if (sorts_by(options, "promoted"))
        return sql_allocs_sort_promoted;
    return sorts_by(options, "live") ? sql_allocs_sort_live : "$inner";
}

struct error *show_allocations(const struct source *source, const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct report *report = invocation->report;
    const struct grouping *grouping = find_grouping(GROUPINGS, options);
    g_autoptr(json_t) summary = NULL;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query_one(source->database, sql_allocs_summary, NO_VALUES, &summary));
    const struct ranking ranking = {"allocs", order_of(options),
                                    row_has(summary, "bytes") ? "bytes" : "live_bytes"};
    TRY(query_ranking(source, invocation, grouping, &ranking, &rows));
    if (shows_holders_of_sites(options))
        TRY(live_sites_add_holders(source, report, rows));

    show_summary(report, summary, options->scope.under);
    const struct column columns[] = {
        {"pid", "pid", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"allocated", "bytes", format_for_bytes(summary), COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"share", "share", format_share, COLUMN_RIGHT},
        {"promoted", "promoted_bytes", format_for_bytes(summary), COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"live", "live_bytes", format_for_bytes(summary), COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"samples", "samples", format_plain, COLUMN_RIGHT},
        grouping->subject,
        shows_holders_of_sites(options) ? HELD_BY_COLUMN : (struct column){0},
        {0},
    };
    show_ranking(report, columns, rows, ranking.key, summary);
    return note_sampling(source, report);
}

static struct error *no_samples(const struct source *source, const struct invocation *invocation)
{
    return error_advise(
        error_new("%s has no allocation sites: its allocations were not sampled.", source->name),
        invocation->debugger
            ? "Next time, use `gc-record` and `set environment " ALLOCATIONS_VARIABLE
              " " DEFAULT_INTERVAL_TEXT "` before `run`."
            : "Next time, use `gcwhy record --allocations`, also with -p, or `gcwhy run "
              "--allocations`. If the program traces its own allocations, `allocs --sort live` "
              "reads those.");
}

struct error *require_samples(const struct source *source, const struct invocation *invocation,
                              bool needs_live_bytes)
{
    bool is_traced = false;
    if (needs_live_bytes)
        TRY(live_sites_use_traced(source, invocation->report, &is_traced));
    if (!has_samples(source))
        return is_traced ? NULL : no_samples(source, invocation);
    g_autoptr(json_t) summary = NULL;
    TRY(rows_query_one(source->database, sql_allocs_summary, NO_VALUES, &summary));
    if (needs_live_bytes && !row_has(summary, "live_bytes") && row_integer(summary, "samples"))
        return error_advise(
            error_new("%s has no live bytes.", source->name),
            "gcwhy cannot track them in this runtime. The top command says what is live.");
    if (sorts_by(invocation->options, "promoted") && !row_has(summary, "promoted_bytes") &&
        row_integer(summary, "samples"))
        return error_advise(error_new("%s has no promoted bytes.", source->name),
                            "They are known only for OCaml. Leave --sort out.");
    return warn_of_history(source, invocation->report);
}
