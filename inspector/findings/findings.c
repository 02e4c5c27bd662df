#include "inspector/findings/findings.h"

#include "inspector/reports/heap.h"
#include "sql/embedded.h"

enum { MAX_FINDINGS = 5 };

struct error *findings_prepare(struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    TRY(source_apply_scope(source, invocation, "counters"));
    if (report->rendering == RENDER_HTML) /* before the sites are stored with their names */
        TRY(heap_tables_hide_data(source->database));
    TRY(has_history(source) ? require_history(source, invocation)
                            : warn_of_history(source, report));
    TRY(warn_of_snapshot(source, report, NULL));
    TRY(scope_store_sites(source->database));
    int64_t heaps = 0;
    TRY(scope_choose_snapshots(source->database, "heap"));
    TRY(statement_integer(source->database, sql_snapshot_count, NO_VALUES, &heaps));
    return heaps ? heap_source_choose(source, LARGEST_HEAP, report)
                 : scope_choose_snapshots(source->database, "counters");
}

static void add_sentence(json_t *sentences, const char *text)
{
    json_array_append_new(sentences, json_from_text(text));
}

static const char *summarize_history(const struct source *source, const struct options *options,
                                     const struct gc_activity *activity)
{
    bool has_unseen = row_integer(source->overview, "unseen_collections") > 0;
    if (!activity->all.collections && !activity->all.pause_ns)
        return filters_events(options) ? "No collection matches the filters."
               : has_unseen            ? "The recorder saw none of the collections."
                                       : intern_printf("The collector did not run in %s.",
                                                       duration_text(activity->wall_ns));
    const char *at_least =
        has_unseen || row_integer(source->overview, "times_are_lower_bounds") ? "at least " : "";
    const char *cost = activity->time_share > 0
                           ? intern_printf(" It took %s%s.", at_least,
                                           activity_cost_text(activity, activity->all.pause_ns))
                           : "";
    return intern_printf(
        "%s ran %s%ld time%s, and paused the program for %s%s in all and for %s%s at the "
        "longest.%s",
        filters_events(options) ? "In the selected time, the collector" : "The collector",
        has_unseen ? at_least : "", activity->all.collections, plural(activity->all.collections),
        at_least, duration_text(activity->all.pause_ns), at_least,
        duration_text(activity->longest_pause_ns), cost);
}

static struct error *summarize_heap(const struct source *source, const struct gc_activity *activity,
                                    json_t *sentences)
{
    const json_t *snapshot = source->chosen_snapshot;
    g_autoptr(GString) text = g_string_new("Reachable");
    if (row_integer(snapshot, "snapshots") > 1 ||
        g_strcmp0(row_text(snapshot, "source"), "record") == 0) {
        g_autofree char *date = formatted(format_date, snapshot, "taken_at");
        g_string_printf(text, "In the snapshot of process %ld from %s, reachable",
                        row_integer(snapshot, "pid"), date);
    }
    g_string_append_printf(text,
                           " objects take %s with the memory that they own, and garbage takes %s.",
                           size_text(activity->reachable_size), size_text(activity->garbage_size));
    if (activity->resident_size)
        g_string_append_printf(text, " The process has %s resident.",
                               size_text(activity->resident_size));
    g_autoptr(json_t) largest = NULL;
    TRY(rows_query_one(source->database, sql_findings_largest_holder, NO_VALUES, &largest));
    if (row_has(largest, "name")) {
        format_holder(g_string_append(text, " The largest holder is `"), largest, "name");
        g_string_append_printf(text, "`, with %s.", size_text(row_integer(largest, "size")));
    }
    add_sentence(sentences, text->str);
    return NULL;
}

static struct error *summarize(const struct source *source, const struct invocation *invocation,
                               const struct gc_activity *activity, json_t *sentences)
{
    if (has_history(source))
        add_sentence(sentences, summarize_history(source, invocation->options, activity));
    if (source->chosen_snapshot)
        TRY(summarize_heap(source, activity, sentences));
    g_autoptr(json_t) thread = NULL;
    TRY(rows_query_one(source->database, sql_in_progress, NO_VALUES, &thread));
    if (row_integer(thread, "triggered_gc"))
        add_sentence(sentences, intern_printf("A collection was in progress, triggered by %s.",
                                              site_text(invocation->report, thread)));
    return NULL;
}

static struct error *run_rules(struct source *source, const struct invocation *invocation,
                               const struct gc_activity *activity, GPtrArray *findings)
{
    int64_t explained_size = 0;
    if (source->chosen_snapshot) {
        TRY(add_holder_findings(source, invocation, activity, findings, &explained_size));
        TRY(add_part_findings(source, activity, explained_size, findings));
    }
    if (findings->len == 0)
        findings_add(findings, find_resident_growth(activity));
    const struct advisor *advisor = activity_advisor(activity);
    for (size_t i = 0; advisor && advisor->rules[i]; i++)
        findings_add(findings, advisor->rules[i](activity));
    add_time_findings(activity, findings);
    return NULL;
}

static void append_option(GString *line, const char *name, const char *value)
{
    g_autofree char *quoted = value ? shell_quoted(value) : NULL;
    if (quoted)
        g_string_append_printf(line, "%s %s", name, quoted);
}

/* The command names the source as the user did, so that it can be pasted. */
static json_t *command_line(const struct source *source, const struct invocation *invocation,
                            const struct finding *finding)
{
    const struct options *options = invocation->options;
    if (!finding->command)
        return json_null();
    g_autoptr(GString) line = g_string_new(invocation->debugger ? "gc-" : "gcwhy ");
    g_string_append(line, finding->command);
    append_option(line, "", options->path);
    append_option(line, " -p", options->pid ? intern_printf("%ld", options->pid) : NULL);
    append_option(line, " --exe", options->files.executable);
    append_option(line, " --sysroot", options->files.sysroot);
    bool reads_heap = g_str_equal(finding->command, "top") || g_str_equal(finding->command, "heap");
    for (size_t i = 0; reads_heap && i < options->build_directories->len; i++)
        append_option(line, " --build", options->build_directories->pdata[i]);
    if (reads_heap && source->chosen_snapshot &&
        row_integer(source->chosen_snapshot, "snapshots") > 1)
        g_string_append_printf(line, " --snapshot %ld", row_integer(source->chosen_snapshot, "id"));
    else if (options->scope.process)
        g_string_append_printf(line, " --process %ld", options->scope.process);
    if (finding->arguments)
        g_string_append_printf(line, " %s", finding->arguments);
    return json_from_text(line->str);
}

static json_t *finding_row(const struct source *source, const struct invocation *invocation,
                           const struct finding *finding)
{
    json_t *evidence = json_array();
    for (size_t i = 0; i < finding->evidence->len; i++)
        add_sentence(evidence, finding->evidence->pdata[i]);
    g_autofree char *line = environment_line(finding->environment);
    json_t *setting = *line ? json_pack("{sO ss si}", "environment", finding->environment, "line",
                                        line, "tried", 0)
                            : json_null();
    return json_pack("{ss sf ss so ss so so}", "rule", finding->rule, "cost",
                     CLAMP(finding->cost, 0, 2), "diagnosis", finding->diagnosis, "evidence",
                     evidence, "next_step", finding->next_step, "command",
                     command_line(source, invocation, finding), "setting", setting);
}

static int compare_costs(const void *one, const void *other)
{
    double a = (*(const struct finding *const *)one)->cost;
    double b = (*(const struct finding *const *)other)->cost;
    return (a < b) - (a > b);
}

static bool has_true_times(const struct source *source)
{
    return has_history(source) && !row_integer(source->overview, "times_are_disturbed");
}

static const char *verdict_of(const struct source *source)
{
    if (!source->chosen_snapshot)
        return has_true_times(source) ? "Nothing is wrong that gcwhy can see in the collections."
                                      : "This source has nothing that explain can analyse.";
    bool has_one_heap = row_integer(source->chosen_snapshot, "snapshots") < 2;
    return intern_printf(
        "Nothing is wrong that gcwhy can see%s in the memory.%s",
        has_true_times(source) ? ", in the collections or" : "",
        has_one_heap ? " A leak that is still small shows only as growth, which takes several "
                       "snapshots: use `record --heap-every S` or `export --append`."
                     : "");
}

static void note_what_is_unjudged(const struct source *source, const struct invocation *invocation,
                                  const struct gc_activity *activity)
{
    struct report *report = invocation->report;
    if (!has_history(source))
        report_note(report, "There is no history of collections, so GC time was not analysed. %s",
                    history_advice(invocation));
    else if (!has_true_times(source))
        report_note(report,
                    "GC time was not analysed, since breakpoints have disturbed the times.");
    if (!source->chosen_snapshot)
        report_note(report, "There is no heap snapshot, so memory was not analysed. Record with "
                            "--heap, or give a core or -p PID.");
    if (!activity->runtime && row_integer(source->overview, "processes") > 1)
        report_note(report, "The processes have different runtimes, so no settings are suggested. "
                            "Choose one process with --process PID.");
}

struct error *findings_explain(struct source *source, const struct invocation *invocation,
                               json_t **explanation)
{
    TRY(use_relative_paths(source, invocation));
    struct gc_activity activity;
    TRY(activity_read(source, invocation, &activity));
    g_autoptr(json_t) summary = json_array();
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_destroy);
    TRY(summarize(source, invocation, &activity, summary));
    TRY(run_rules(source, invocation, &activity, findings));
    g_ptr_array_sort(findings, compare_costs);

    json_t *rows = json_array();
    size_t limit = options_limit(invocation->options, MAX_FINDINGS) ?: findings->len;
    for (size_t i = 0; i < MIN(findings->len, limit); i++)
        json_array_append_new(rows, finding_row(source, invocation, findings->pdata[i]));
    if (findings->len > limit)
        report_note(invocation->report,
                    "These are the first %zu of %u findings; `explain --limit 0` shows all.", limit,
                    findings->len);
    if (filters_events(invocation->options))
        TRY(note_lost_events(source, invocation->report, "With a filter, the findings cover"));
    note_what_is_unjudged(source, invocation, &activity);
    *explanation = json_pack("{sO so ss?}", "summary", summary, "findings", rows, "verdict",
                             findings->len ? NULL : verdict_of(source));
    return NULL;
}
