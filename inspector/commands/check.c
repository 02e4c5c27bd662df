/* `gcwhy check`: holds a source's figures against limits, for continuous integration. */
#include "core_reader/base/intern.h"
#include "inspector/budget/budget.h"
#include "inspector/reports/allocation_parts.h"

#include <math.h>

#define EXCEEDED "exceeded"

static const struct column COLUMNS[] = {
    {"figure", "name", format_plain},
    {"before", "old", format_or_blank, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"limit", "limit", format_plain, COLUMN_RIGHT},
    {"now", "value", format_plain, COLUMN_RIGHT},
    {"change", "change", format_or_blank, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"result", "result", format_plain},
    {0},
};

/* Samples and counters do not count quite the same bytes, so both sides must use the same kind. */
static void prefer_counters(struct measurement *new, struct measurement *old)
{
    if (new->counted < 0 || (old && old->counted < 0))
        return;
    *new = (struct measurement){new->counted, .sites = new->sites};
    if (old)
        *old = (struct measurement){old->counted, .sites = old->sites};
}

/* -1 if it is unknown. */
static int64_t bound_of(const struct limit *limit, const struct measurement *old)
{
    if (!old)
        return limit->amount;
    double bound = (double)old->value * limit->factor + (double)limit->amount;
    return old->gap ? -1 : llround(floor(CLAMP(bound, 0, 0x1p62)));
}

static const char *result_of(const struct measurement *new, int64_t bound)
{
    if (bound >= 0 && new->value > bound && (!new->gap || new->is_lower_bound))
        return EXCEEDED;
    return bound < 0 || new->gap ? "unknown" : "ok";
}

static json_t *known(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

static void note_chance(struct report *report, const struct limit *limit,
                        const struct measurement *new, const struct measurement *old)
{
    double error = hypot(new->standard_error, old ? old->standard_error : 0);
    if ((double)(new->value - bound_of(limit, old)) < STANDARD_ERRORS * error)
        report_note(
            report,
            "The figure `%s` is an estimate, with a standard error of up to %s. If it fails "
            "by chance, sample more often, as with --allocations=16K.",
            limit->figure->name, size_text((int64_t)error));
}

/* `old` is NULL unless the limit is relative. */
static json_t *judge(struct report *report, const struct limit *limit,
                     const struct measurement *new, const struct measurement *old)
{
    int64_t bound = bound_of(limit, old);
    const char *result = result_of(new, bound);
    const char *gap = new->gap ?: old ? old->gap : NULL;
    if (g_str_equal(result, EXCEEDED)) {
        report->has_exceeded_limit = true;
        note_chance(report, limit, new, old);
    } else if (gap) {
        report_warn(report, "%s cannot be checked in %s", limit->figure->name, gap);
    }
    return json_pack("{ss so so so ss si si}", "name", limit->figure->name, "old",
                     known(old ? old->value : -1), "limit", known(bound), "value",
                     known(new->value), "result", result, "is_estimate", new->standard_error > 0,
                     "is_partial", new->gap != NULL);
}

static json_t *row_as_text(const json_t *row, const struct figure *figure)
{
    const char *mark = row_integer(row, "is_estimate") ? ESTIMATE_MARK : "";
    g_autofree char *old = formatted(figure->format, row, "old");
    g_autofree char *bound = formatted(figure->format, row, "limit");
    g_autofree char *value = formatted(figure->format, row, "value");
    double change = share_of(row_integer(row, "value"), row_integer(row, "old")) - 1;
    bool has_change = row_integer(row, "old") > 0 && row_has(row, "value");
    return json_pack("{ss ss? ss ss ss? sO}", "name", figure->name, "old",
                     row_has(row, "old") ? old : NULL, "limit", bound, "value",
                     intern_printf("%s%s", mark, value), "change",
                     has_change ? intern_printf("%+.1f%%", 100 * change) : NULL, "result",
                     row_value(row, "result"));
}

static void show_sites(struct report *report, const struct figure *figure, const json_t *row)
{
    const json_t *sites = row_value(row, "sites");
    bool is_of_heap = figure->basis >= FROM_PROCESS;
    bool has_old = json_array_size(sites) > 0 && row_has(json_array_get(sites, 0), "old");
    const struct column columns[] = {
        {"before", "old", figure->site_format, COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"now", "new", figure->site_format, COLUMN_RIGHT},
        {is_of_heap ? "holder" : "site", "function", format_site},
        {0},
    };
    const char *subject = is_of_heap ? "holders" : "sites";
    report_table(report,
                 has_old ? intern_printf("For `%s`, the %s that grew most", figure->name, subject)
                         : intern_printf("For `%s`, the largest %s", figure->name, subject),
                 columns, sites);
    if (json_array_size(sites) > 0 && figure->basis < FROM_SAMPLES)
        report_note(
            report,
            "A collection is charged to the line that happens to start it, and that line varies "
            "between runs. "
            "A limit on `allocated`, with --allocations, names the line that allocates more.");
    if (!json_is_array(sites) && g_str_equal(row_text(row, "result"), EXCEEDED))
        report_note(report, "To see the %s behind `%s`, record with %s.", subject, figure->name,
                    is_of_heap                      ? "--heap"
                    : figure->basis == FROM_SAMPLES ? "--allocations"
                                                    : "`gcwhy record`");
}

static void show_results(struct report *report, const GArray *limits, const json_t *rows)
{
    g_autoptr(json_t) table = json_array();
    for (size_t i = 0; i < limits->len; i++)
        json_array_append_new(table, row_as_text(json_array_get(rows, i),
                                                 g_array_index(limits, struct limit, i).figure));
    report_member(report, "limits", rows);
    report_table(report, NULL, COLUMNS, table);
    for (size_t i = 0; i < limits->len; i++)
        show_sites(report, g_array_index(limits, struct limit, i).figure, json_array_get(rows, i));
}

static struct error *read_earlier(const struct invocation *invocation, const GArray *limits,
                                  GArray *measurements)
{
    struct options options = *invocation->options;
    options.path = options.against;
    options.pid = options.scope.snapshot = 0;
    return measurements_read(&(struct invocation){&options, invocation->report}, limits,
                             measurements);
}

static struct error *run_check(const struct invocation *invocation)
{
    g_autoptr(GArray) limits = g_array_new(false, false, sizeof(struct limit));
    g_autoptr(GArray) earlier = measurements_create();
    g_autoptr(GArray) now = measurements_create();
    TRY(limits_parse(invocation->options, limits));
    if (invocation->options->against)
        TRY(read_earlier(invocation, limits, earlier));
    TRY(measurements_read(invocation, limits, now));

    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < limits->len; i++) {
        const struct limit *limit = &g_array_index(limits, struct limit, i);
        struct measurement *new = &g_array_index(now, struct measurement, i);
        struct measurement *old =
            earlier->len ? &g_array_index(earlier, struct measurement, i) : NULL;
        prefer_counters(new, limit->is_relative ? old : NULL);
        json_t *row = judge(invocation->report, limit, new, limit->is_relative ? old : NULL);
        bool has_sites = new->sites &&g_str_equal(row_text(row, "result"), EXCEEDED);
        int64_t interval = MAX(new->interval, old ? old->interval : 0);
        json_object_set_new(row, "sites",
                            has_sites ? grown_sites(old ? old->sites : NULL, new->sites, interval)
                                      : json_null());
        json_array_append_new(rows, row);
    }
    show_results(invocation->report, limits, rows);
    return NULL;
}

const struct command check_command = {
    .name = "check",
    .summary = "Fail if a figure is over its limit, for use in continuous integration",
    .description =
        "A LIMIT is NAME=AMOUNT, or with --against a change such as NAME=+5% or NAME=+10M. The "
        "names "
        "are collections, minor, major, compactions, allocated, promoted, pause (the total), "
        "longest, p50, p90, p99, p99.9, resident and reachable. The exit status is 4 if a "
        "limit "
        "is exceeded, and 3 if the source lacks a figure or has only a part of it.",
    .example = "--max collections=500 --max p99=20ms",
    .option_groups = OPTIONS_REPORT | OPTIONS_MEMORY | OPTIONS_EVENTS | OPTIONS_CHECK,
    .run = run_check,
};
