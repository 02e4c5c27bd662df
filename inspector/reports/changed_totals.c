#include "inspector/reports/changed_totals.h"

#include "core_reader/base/intern.h"
#include "sql/embedded.h"

#include <math.h>

struct total {
    const char *key, *title;
    formatter *format;
    double noise; /* how much a time commonly differs between two runs of the same job */
};

static const struct total HEAP_TOTALS[] = {
    {"reachable_size", "reachable", format_size},
    {"reachable_count", "reachable objects", format_plain},
    {"uncertain_size", "uncertain", format_size},
    {"external_size", "external", format_size},
    {"garbage_size", "garbage", format_size},
    {"free_size", "free in the heap", format_size},
    {"malloc_used_size", "malloc, in use", format_size},
    {"malloc_free_size", "malloc, free", format_size},
    {"stack_size", "stacks", format_size},
    {"file_size", "files", format_size},
    {"jit_size", "JIT code", format_size},
    {"unexplained_size", "unexplained", format_size},
    {"resident_size", "resident", format_size},
    {0},
};

static const double TIME_NOISE = 0.15, PAUSE_NOISE = 0.5;

static const struct total HISTORY_TOTALS[] = {
    {"recorded_ns", "recorded", format_duration, TIME_NOISE},
    {"process_cpu_ns", "CPU time", format_duration, TIME_NOISE},
    {"peak_resident_size", "peak resident", format_size},
    {"minor", "minor collections", format_plain},
    {"major", "major collections", format_plain},
    {"compactions", "compactions", format_plain},
    {"pause_ns", "paused", format_duration, TIME_NOISE},
    {"cpu_ns", "of that on the CPU", format_duration, TIME_NOISE},
    {"p99_ns", "99% of pauses", format_duration, PAUSE_NOISE},
    {"max_pause_ns", "longest pause", format_duration, PAUSE_NOISE},
    {0},
};

static const struct column COLUMNS[] = {
    {"", "title", format_plain},
    {"before", "old", format_plain, COLUMN_RIGHT},
    {"after", "new", format_plain, COLUMN_RIGHT},
    {"change", "change", format_or_blank, COLUMN_RIGHT},
    {"", "remark", format_or_blank, COLUMN_OPTIONAL},
    {0},
};

struct error *totals_add_history(const struct source *source, json_t *totals)
{
    TRY(statement_run_script(source->database, sql_pauses_summarize));
    const char *const queries[] = {sql_totals, sql_pauses_summary, sql_costs};
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        g_autoptr(json_t) row = NULL;
        TRY(rows_query_one(source->database, queries[i], NO_VALUES, &row));
        json_object_update(totals, row);
    }
    g_autoptr(json_t) roles = NULL;
    if (row_integer(totals, "processes") > 1)
        TRY(rows_query(source->database, sql_diff_roles, NO_VALUES, &roles));
    json_object_set(totals, "roles", json_array_size(roles) > 1 ? roles : json_null());
    return NULL;
}

/* NAN if it is unknown, so that every comparison with it fails. */
static double change_of(const json_t *old, const json_t *new, const char *key)
{
    if (row_integer(old, key) == 0 || !row_has(new, key))
        return NAN;
    return (double)row_integer(new, key) / (double)row_integer(old, key) - 1;
}

static const char *value_text_of(const struct total *total, const json_t *row)
{
    g_autofree char *text = formatted(total->format, row, total->key);
    bool is_estimate = g_str_equal(total->key, "process_cpu_ns") && row_has(row, total->key) &&
                       row_integer(row, "process_cpu_is_estimate");
    return intern_printf("%s%s", is_estimate ? ESTIMATE_MARK : "", text);
}

static void add_rows(json_t *rows, const struct total *totals, const json_t *old, const json_t *new)
{
    for (const struct total *total = totals; total->key; total++) {
        if (row_integer(old, total->key) == 0 && row_integer(new, total->key) == 0)
            continue;
        double change = change_of(old, new, total->key);
        json_array_append_new(
            rows, json_pack("{ss ss ss so ss?}", "title", total->title, "old",
                            value_text_of(total, old), "new", value_text_of(total, new), "change",
                            isnan(change) ? json_null() : json_sprintf("%+.1f%%", 100 * change),
                            "remark", fabs(change) < total->noise ? "may be noise" : NULL));
    }
}

static void show_roles(struct report *report, const json_t *old, const json_t *new)
{
    for (size_t i = 0; i < MIN(json_array_size(old), json_array_size(new)); i++) {
        const json_t *before = json_array_get(old, i);
        const json_t *after = json_array_get(new, i);
        g_autoptr(json_t) rows = json_array();
        add_rows(rows, HISTORY_TOTALS, before, after);
        report_table(report,
                     intern_printf("The %s alone (%ld before, %ld after)", row_text(after, "role"),
                                   row_integer(before, "processes"),
                                   row_integer(after, "processes")),
                     COLUMNS, rows);
    }
}

/* Shorter pauses look like a gain, so this says what they cost, and whom they did not help. */
static void add_cautions(json_t *cautions, const json_t *old, const json_t *new)
{
    double paused = change_of(old, new, "pause_ns");
    double cpu = change_of(old, new, "process_cpu_ns");
    double peak = change_of(old, new, "peak_resident_size");
    if (paused < -TIME_NOISE && cpu > -TIME_NOISE)
        report_add_message(cautions,
                           "The pauses are shorter by %.0f%%, but these runs do not show that CPU "
                           "time was saved: it changed by %+.0f%%%s.",
                           -100 * paused, 100 * cpu,
                           cpu < TIME_NOISE ? ", which may be noise" : "");
    if (peak > TIME_NOISE)
        report_add_message(cautions, "The peak of resident memory is %.1f times as high.",
                           1 + peak);
    const json_t *old_workers = json_array_get(row_value(old, "roles"), 1);
    const json_t *new_workers = json_array_get(row_value(new, "roles"), 1);
    double of_workers =
        old_workers && new_workers ? change_of(old_workers, new_workers, "pause_ns") : NAN;
    if (paused < 0 && of_workers > TIME_NOISE)
        report_add_message(
            cautions, "Only the parents paused less. The workers' pauses are longer by %.0f%%.",
            100 * of_workers);
}

void show_changed_totals(struct report *report, const json_t *old, const json_t *new, bool has_heap,
                         bool has_history)
{
    g_autoptr(json_t) rows = json_array();
    if (has_heap)
        add_rows(rows, HEAP_TOTALS, old, new);
    if (has_history)
        add_rows(rows, HISTORY_TOTALS, old, new);
    report_table(report, NULL, COLUMNS, rows);
    if (!has_history)
        return;
    show_roles(report, row_value(old, "roles"), row_value(new, "roles"));
    g_autoptr(json_t) cautions = json_array();
    add_cautions(cautions, old, new);
    report_member(report, "cautions", cautions);
    for (size_t i = 0; i < json_array_size(cautions); i++) {
        if (i == 0)
            report_paragraph(report);
        report_item(report, "", json_string_value(json_array_get(cautions, i)));
    }
    report_note(report,
                "Each side is a single run. Between runs of the same job, times often differ by "
                "%.0f%% and single pauses by %.0f%%, so a smaller change may be noise, and on a "
                "busy machine a larger one too. The line that triggers a collection also varies "
                "between runs.",
                100 * TIME_NOISE, 100 * PAUSE_NOISE);
}
