/* `gcwhy tune`: finds GC settings that save a program CPU time, and proves the gain. */
#include "core_reader/base/intern.h"
#include "inspector/cli/interruption.h"
#include "inspector/tuning/experiment.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const KEYS[MEASURES] = {"cpu_ns", "wall_ns", "peak_resident_size"};

static const json_t *margin_of(const json_t *row, const char *key)
{
    return row_value(row, intern_printf("%s_margin", key));
}

static void append_margin(GString *out, const json_t *row, const char *key)
{
    if (json_is_number(margin_of(row, key)))
        g_string_append_printf(
            out, " ±%.0f%%",
            100 * share_of(json_integer_value(margin_of(row, key)), row_integer(row, key)));
}

static void format_time(GString *out, const json_t *row, const char *key)
{
    format_duration(out, row, key);
    append_margin(out, row, key);
}

static void format_peak(GString *out, const json_t *row, const char *key)
{
    format_size(out, row, key);
    append_margin(out, row, key);
}

static void format_gain(GString *out, const json_t *row, const char *key)
{
    if (row_has(row, key))
        g_string_append_printf(out, "%+.1f%%", 100 * json_real_value(row_value(row, key)));
    if (json_is_number(margin_of(row, key)))
        g_string_append_printf(out, " ±%.1f%%", 100 * json_real_value(margin_of(row, key)));
}

static void format_settings(GString *out, const json_t *row, const char *key)
{
    g_autofree char *line = environment_line(json_object_get(row, key));
    append_printable(out, *line ? line : "(present)");
    if (row_has(row, "dropped"))
        g_string_append_printf(out, " (dropped: %s)", row_text(row, "dropped"));
}

static const struct column COLUMNS[] = {
    {"runs", "runs", format_plain, COLUMN_RIGHT},
    {"CPU time", "cpu_ns", format_time, COLUMN_RIGHT},
    {"change", "cpu_change", format_gain, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"wall time", "wall_ns", format_time, COLUMN_RIGHT},
    {"peak memory", "peak_resident_size", format_peak, COLUMN_RIGHT},
    {"settings", "environment", format_settings},
    {0},
};

static json_t *number(double value, bool is_known, bool is_whole)
{
    if (!is_known || !isfinite(value))
        return json_null();
    return is_whole ? json_integer(llround(value)) : json_real(value);
}

static void add_estimate(json_t *row, const char *key, struct estimate estimate, bool is_known,
                         bool is_whole)
{
    json_object_set_new(row, key, number(estimate.mean, is_known, is_whole));
    json_object_set_new(row, intern_printf("%s_margin", key),
                        number(estimate.margin, is_known, is_whole));
}

static json_t *candidate_row(const struct candidate *present, const struct candidate *candidate)
{
    json_t *row = json_pack("{sO sI ss?}", "environment", candidate->environment, "runs",
                            (json_int_t)candidate->runs, "dropped", candidate->dropped);
    bool is_measured = candidate->runs > 0 && !candidate->dropped;
    for (enum measure each = 0; each < MEASURES; each++)
        add_estimate(row, KEYS[each], estimate_mean(candidate->values[each], candidate->runs),
                     is_measured, true);
    bool is_compared = is_measured && candidate != present && present->runs > 0;
    add_estimate(row, "cpu_change", candidate_change(present, candidate, MEASURE_CPU), is_compared,
                 false);
    add_estimate(row, "wall_change", candidate_change(present, candidate, MEASURE_WALL),
                 is_compared, false);
    return row;
}

static json_t *show_candidates(struct report *report, const char *key, const char *title,
                               const GPtrArray *candidates)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < candidates->len; i++)
        json_array_append_new(rows, candidate_row(candidates->pdata[0], candidates->pdata[i]));
    report_member(report, key, rows);
    report_table(report, title, COLUMNS, rows);
    return rows;
}

static void show_gain(struct report *report, const json_t *present, const json_t *best)
{
    g_autofree char *cpu = formatted(format_gain, best, "cpu_change");
    g_autofree char *wall = formatted(format_gain, best, "wall_change");
    g_autofree char *line = environment_line(json_object_get(best, "environment"));
    report_printf(
        report,
        "These settings change the CPU time by %s and the wall time by %s. The peak memory "
        "goes from %s to %s.\n\n",
        cpu, wall, size_text(row_integer(present, "peak_resident_size")),
        size_text(row_integer(best, "peak_resident_size")));
    report_verbatim(report, intern_printf("export %s", line));
}

static void show_no_gain(struct report *report, const struct experiment *experiment)
{
    const struct candidate *best =
        experiment->confirmation->len ? experiment->confirmation->pdata[1] : NULL;
    if (best && best->dropped)
        report_printf(report, "No gain: the best candidate had to be dropped, since %s.\n",
                      best->dropped);
    else if (experiment->candidates->len > 1)
        report_printf(
            report, "No gain: within %s of memory, no candidate saved CPU time beyond the noise.\n",
            size_text(experiment->limits.max_memory));
    else
        report_printf(report,
                      "No gain: the collector takes %s of the program's %s, and no setting "
                      "would save enough of that to measure.\n",
                      share_text(experiment->collector_share),
                      duration_text(experiment->first.cpu_ns));
}

static void add_messages(struct report *report, const struct experiment *experiment)
{
    struct stat input;
    report_note(report,
                "A figure with ± is a mean with its 95%% confidence interval. The memory is "
                "that of the largest process.");
    if (fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode))
        report_note(report, "The program got no input, since a pipe can be read only once. Give a "
                            "file with <, and each run reads it.");
    if (experiment->first.wait_status != 0)
        report_warn(report, "the program ends with %s, so check that it does its work.",
                    trial_ending(&experiment->first));
    if (experiment->was_cut_short && !experiment->has_gain)
        report_warn(report,
                    "the time ran out, so a gain may have gone unnoticed. --max-time allows more.");
}

static struct error *run_tune(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    if (invocation->options->operands->len == 0)
        return error_usage("tune needs a program to run.");
    interruption_defer_signals();
    __attribute__((cleanup(experiment_clear))) struct experiment experiment = {0};
    TRY(experiment_run(invocation, &experiment));

    json_decref(show_candidates(report, "candidates", NULL, experiment.candidates));
    g_autoptr(json_t) pair = show_candidates(report, "confirmation",
                                             "The best candidate, measured again (among similar "
                                             "candidates, the one with the least memory)",
                                             experiment.confirmation);
    const json_t *best = experiment.has_gain ? json_array_get(pair, 1) : NULL;
    g_autoptr(json_t) result =
        json_pack("{sI si so}", "max_memory", (json_int_t)experiment.limits.max_memory, "has_gain",
                  best != NULL, "environment",
                  best ? json_deep_copy(row_value(best, "environment")) : json_object());
    for (void *each = json_object_iter(result); each; each = json_object_iter_next(result, each))
        report_member(report, json_object_iter_key(each), json_object_iter_value(each));
    report_paragraph(report);
    if (best)
        show_gain(report, json_array_get(pair, 0), best);
    else
        show_no_gain(report, &experiment);
    add_messages(report, &experiment);
    return NULL;
}

const struct command tune_command = {
    .name = "tune",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Find GC settings that save a program time, and measure the gain",
    .description =
        "It runs the program many times, so give it a job that ends by itself and can be "
        "repeated. It records one run, derives a few candidates from that, and runs them "
        "in turn with the present settings. New rounds must then confirm the best one.",
    .example = "--max-memory 1G -- ./program input.txt",
    .option_groups = OPTIONS_PROGRAM | OPTIONS_TUNE | OPTIONS_JSON,
    .run = run_tune,
};
