#include "inspector/budget/budget.h"
#include "inspector/cli/quantities.h"
#include "sql/embedded.h"

#include <math.h>

#define OF_GC(figure) sql_budget_gc_sites, figure
#define OF_SAMPLES(figure) sql_budget_allocation_sites, figure
#define LONGEST OF_GC("max(max_pause_ns)"), format_duration
#define PAUSE_TIME OF_GC("sum(pause_ns)"), format_duration

static const struct figure FIGURES[] = {
    {"collections", "collections", FROM_COUNTS, format_plain, OF_GC("sum(collections)"),
     format_plain},
    {"minor", "minor", FROM_COUNTS, format_plain, OF_GC("sum(minor)"), format_plain},
    {"major", "major", FROM_COUNTS, format_plain, OF_GC("sum(major)"), format_plain},
    {"compactions", "compactions", FROM_COUNTS, format_plain, OF_GC("sum(compactions)"),
     format_plain},
    {"allocated", "bytes", FROM_SAMPLES, format_size, OF_SAMPLES("sum(bytes)"), format_size},
    {"promoted", "promoted_bytes", FROM_SAMPLES, format_size, OF_SAMPLES("sum(promoted_bytes)"),
     format_size},
    {"pause", "pause_ns", FROM_PAUSES, format_duration, PAUSE_TIME},
    {"longest", "max_pause_ns", FROM_PAUSES, format_duration, LONGEST},
    {"p50", "p50_ns", FROM_PERCENTILES, format_duration, PAUSE_TIME},
    {"p90", "p90_ns", FROM_PERCENTILES, format_duration, PAUSE_TIME},
    {"p99", "p99_ns", FROM_PERCENTILES, format_duration, LONGEST},
    {"p99.9", "p999_ns", FROM_PERCENTILES, format_duration, LONGEST},

    {"resident", "peak_resident_size", FROM_PROCESS, format_size, sql_budget_holders, "",
     format_size},
    {"reachable", "size", FROM_HEAP, format_size, sql_budget_holders, "", format_size},
};

static struct error *find_figure(const char *name, const struct figure **figure)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (*figure = FIGURES; *figure < FIGURES + G_N_ELEMENTS(FIGURES); ++*figure) {
        if (g_ascii_strcasecmp((*figure)->name, name) == 0)
            return NULL;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*figure)->name);
    }
    return error_advise(error_usage("'%s' is not a figure.", name), "These are: %s.", names->str);
}

static struct error *parse_amount(const struct figure *figure, const char *text, int64_t *amount)
{
    if (figure->format == format_size)
        return size_parse(text, amount);
    if (figure->format == format_duration)
        return duration_parse(text, amount);
    if (g_ascii_string_to_signed(text, 10, 0, INT64_C(1) << 60, amount, NULL))
        return NULL;
    return error_usage("'%s' is not a whole number.", text);
}

static struct error *parse_bound(const char *text, struct limit *limit)
{
    limit->is_relative = *text == '+' || *text == '-';
    int sign = *text == '-' ? -1 : 1;
    text += limit->is_relative;
    if (!g_str_has_suffix(text, "%")) {
        TRY(parse_amount(limit->figure, text, &limit->amount));
        limit->amount *= sign;
        return NULL;
    }
    char *end = NULL;
    double percent = g_ascii_strtod(text, &end);
    if (!limit->is_relative || !g_ascii_isdigit(*text) || !g_str_equal(end, "%") ||
        !isfinite(percent))
        return error_advise(error_usage("that is not a change, such as +5%% or -10%%."),
                            "A percentage compares the figure with that of --against FILE.");
    limit->factor = 1 + sign * percent / 100;
    return NULL;
}

static struct error *parse_limit(const struct options *options, struct limit *limit)
{
    g_auto(GStrv) parts = g_strsplit(limit->text, "=", 2);
    if (g_strv_length(parts) < 2)
        return error_usage("that is not NAME=LIMIT, such as collections=500.");
    TRY(find_figure(g_strstrip(parts[0]), &limit->figure));
    TRY(parse_bound(g_strstrip(parts[1]), limit));
    if (limit->is_relative && !options->against)
        return error_usage("a limit with + or - needs --against FILE.");
    if (options->scope.under && limit->figure->basis >= FROM_PROCESS)
        return error_usage(
            "%s is a figure of the whole process, so --under cannot select a part of it.",
            limit->figure->name);
    return NULL;
}

struct error *limits_parse(const struct options *options, GArray *limits)
{
    if (options->against && options->scope.process)
        return error_usage(
            "--process and --against do not go together, since pids differ between runs.");
    if (options->maxima->len == 0)
        return error_usage("check needs a limit, such as --max collections=500.");
    for (size_t i = 0; i < options->maxima->len; i++) {
        struct limit limit = {options->maxima->pdata[i], .factor = 1};
        TRY(error_context(parse_limit(options, &limit), "--max %s", limit.text));
        g_array_append_val(limits, limit);
    }
    return NULL;
}
