/* Reads the figures that `check` limits, and says where a source has one only in part. */
#include "core_reader/model/runtime.h"
#include "core_reader/target/procfs.h"
#include "inspector/budget/budget.h"
#include "inspector/reports/activity.h"
#include "inspector/source/heap_source.h"
#include "sql/embedded.h"

#include <math.h>

#define NO_HISTORY "It has no history of collections."

/* The invocation has a report of its own, so that a warning can be tied to the figure it affects.
 */
struct reading {
    struct source *source;
    const struct invocation *invocation;
    const char *history_gap, *heap_gap;
    json_t *counted; /* the sums of the runtimes' own counters, with the keys of struct figure */
};

static void measurement_clear(void *measurement)
{
    json_decref(((struct measurement *)measurement)->sites);
}

GArray *measurements_create(void)
{
    GArray *measurements = g_array_new(false, false, sizeof(struct measurement));
    g_array_set_clear_func(measurements, measurement_clear);
    return measurements;
}

static const char *take_warning(const struct reading *reading)
{
    json_t *warnings = reading->invocation->report->warnings;
    const char *first = json_string_value(json_array_get(warnings, 0));
    const char *gap = first ? intern_printf("It is incomplete: %s", first) : NULL;
    json_array_clear(warnings);
    return gap;
}

static void add_count(json_t *sums, const char *key, int64_t count)
{
    bool is_known = count >= 0 && !json_is_null(json_object_get(sums, key));
    int64_t sum = MIN(row_optional_integer(sums, key) + count, INT64_C(1) << 60);
    json_object_set_new(sums, key, is_known ? json_integer(sum) : json_null());
}

static struct error *count_process(const struct source *source, const json_t *process,
                                   struct counted_totals *totals)
{
    struct gc_activity activity = {.runtime = runtime_named(row_text(process, "runtime") ?: "")};
    TRY(activity_read_figures(source, row_integer(process, "snapshot_id"), &activity));
    for (size_t i = 0; i < activity.figures.counter_count; i++) {
        if (activity.figures.counters[i].caveat)
            activity.figures.counters[i].value = -1;
    }
    const struct advisor *advisor = activity_advisor(&activity);
    struct counted_totals unknown = {-1, -1, -1, -1, -1};
    *totals = advisor ? advisor->count(&activity) : unknown;
    /* Counters start with the process, or before its fork. A history may start and end later. */
    if (row_integer(process, "may_be_fork") || row_integer(process, "is_stale") ||
        (row_has(process, "collections") &&
         row_integer(process, "collections") != totals->minor + totals->major))
        *totals = unknown;
    return NULL;
}

static struct error *read_counters(struct reading *reading)
{
    const struct options *options = reading->invocation->options;
    if (options->scope.under || filters_events(options))
        return NULL;
    g_autoptr(json_t) processes = NULL;
    TRY(rows_query(reading->source->database, sql_budget_processes, NO_VALUES, &processes));
    for (size_t i = 0; i < json_array_size(processes); i++) {
        struct counted_totals totals;
        TRY(count_process(reading->source, json_array_get(processes, i), &totals));
        bool has_both = totals.minor >= 0 && totals.major >= 0;
        add_count(reading->counted, "collections", has_both ? totals.minor + totals.major : -1);
        add_count(reading->counted, "minor", totals.minor);
        add_count(reading->counted, "major", totals.major);
        add_count(reading->counted, "compactions", totals.compactions);
        add_count(reading->counted, "bytes", totals.allocated_bytes);
        add_count(reading->counted, "promoted_bytes", totals.promoted_bytes);
    }
    return NULL;
}

static int64_t value_in(const json_t *row, const char *key)
{
    const json_t *value = json_object_get(row, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

static struct error *read_value(const struct reading *reading, const char *sql,
                                const struct figure *figure, struct measurement *result)
{
    g_autoptr(json_t) row = NULL;
    TRY(rows_query_one(reading->source->database, sql, NO_VALUES, &row));
    result->value = value_in(row, figure->key);
    return NULL;
}

static struct error *find_gap_under(const struct reading *reading, const char *unit,
                                    const char **gap)
{
    const char *under = reading->invocation->options->scope.under;
    if (!under)
        return NULL;
    int64_t stacks = 0;
    TRY(statement_integer(reading->source->database, sql_any_stack_under, NO_VALUES, &stacks));
    TRY(warn_of_truncated_stacks(reading->source, reading->invocation->report, unit));
    *gap = take_warning(reading) ?: *gap;
    if (!stacks)
        *gap = intern_printf("No recorded stack holds %s; `sites --by caller` lists the names.",
                             under);
    return NULL;
}

/* Whether events are missing from the time that the user selected. */
static struct error *lacks_events(const struct reading *reading, bool *lacks)
{
    const struct source *source = reading->source;
    g_autoptr(json_t) window = NULL;
    TRY(rows_query_one(source->database, sql_kept_window, VALUES(NULL_VALUE), &window));
    *lacks = row_integer(source->overview, "gap_events") > 0 ||
             (count_missing_events(source) > 0 &&
              (!reading->invocation->options->since || row_integer(window, "misses_some")));
    return NULL;
}

static struct error *measure_history(const struct reading *reading, const struct figure *figure,
                                     struct measurement *result)
{
    const json_t *overview = reading->source->overview;
    bool is_time = figure->basis != FROM_COUNTS;
    bool is_rank = figure->basis == FROM_PERCENTILES;
    if (!has_history(reading->source)) {
        result->value = is_time ? -1 : value_in(reading->counted, figure->key);
        result->gap = result->value < 0 ? NO_HISTORY : NULL;
        return NULL;
    }
    if (is_time && row_integer(overview, "times_are_disturbed")) {
        result->gap = "Its times were taken with breakpoints, and are too long.";
        return NULL;
    }
    TRY(read_value(reading, is_rank ? sql_budget_percentiles : sql_totals, figure, result));
    result->value = MAX(result->value, 0); /* without a pause, none is too long */
    result->is_lower_bound = !is_rank;
    result->gap = reading->history_gap;
    bool lacks = false;
    TRY(lacks_events(reading, &lacks));
    if (lacks && (is_rank || filters_events(reading->invocation->options)))
        result->gap = "Some individual events were lost. `record` keeps all of them, unless it has "
                      "--max-size.";
    if (row_integer(overview, "unseen_collections") > 0)
        result->gap = "The recorder did not see some collections.";
    if (is_time && row_integer(overview, "times_are_lower_bounds"))
        result->gap = "The recorder saw only a part of some pauses.";
    return find_gap_under(reading, "collection", &result->gap);
}

static struct error *measure_samples(const struct reading *reading, const struct figure *figure,
                                     struct measurement *result)
{
    const struct source *source = reading->source;
    result->counted = reading->history_gap ? -1 : value_in(reading->counted, figure->key);
    if (filters_events(reading->invocation->options)) {
        result->gap =
            "Allocation samples have no timestamps, so a filter by time cannot select them.";
        return NULL;
    }
    if (!has_samples(source)) {
        result->gap = "Its allocations were not sampled. Record with --allocations.";
        return NULL;
    }
    g_autoptr(json_t) summary = NULL;
    TRY(rows_query_one(source->database, sql_allocs_summary, NO_VALUES, &summary));
    TRY(warn_of_missing_samples(source, reading->invocation->report));
    result->value = value_in(summary, figure->key);
    result->is_lower_bound = true;
    result->gap = take_warning(reading) ?: reading->history_gap;
    if (row_integer(summary, "is_estimate"))
        result->interval = labs(row_integer(summary, "interval_bytes"));
    result->standard_error = sqrt((double)MAX(result->value, 1) * (double)result->interval);
    if (row_integer(source->overview, "samplings") < row_integer(source->overview, "processes"))
        result->gap = "The allocations of some of its processes were not sampled.";
    if (result->value < 0)
        result->gap = "Promoted bytes are known only for OCaml, and here they need --allocations.";
    return find_gap_under(reading, "sample", &result->gap);
}

static struct error *measure_peak(const struct reading *reading, const struct figure *figure,
                                  struct measurement *result)
{
    const struct source *source = reading->source;
    result->is_lower_bound = true;
    struct task_status status;
    if (source->target && !target_info(source->target)->is_core &&
        !filters_events(reading->invocation->options) &&
        procfs_status(target_info(source->target)->pid, &status)) {
        result->value = status.peak_resident_size;
        return NULL;
    }
    TRY(read_value(reading, sql_costs, figure, result));
    result->gap = row_integer(source->overview, "dropped_events") > 0
                      ? "Its oldest samples of memory were dropped for --max-size."
                      : reading->history_gap;
    if (result->value >= 0)
        return NULL;
    result->gap = "It does not have the peak of resident memory. A live process or a database from "
                  "`gcwhy record` does.";
    return source->chosen_snapshot ? read_value(reading, sql_heap_memory,
                                                &(struct figure){.key = "resident_size"}, result)
                                   : NULL;
}

static struct error *measure_heap(const struct reading *reading, const struct figure *figure,
                                  struct measurement *result)
{
    result->is_lower_bound = true;
    result->gap = reading->heap_gap;
    if (reading->source->chosen_snapshot)
        return read_value(reading, sql_heap_largest, figure, result);
    result->gap = "It has no heap. Record with --heap, or give a core.";
    return NULL;
}

static struct error *read_sites(const struct reading *reading, const struct figure *figure,
                                struct measurement *result)
{
    bool has_sites = figure->basis >= FROM_PROCESS   ? reading->source->chosen_snapshot != NULL
                     : figure->basis == FROM_SAMPLES ? has_samples(reading->source)
                                                     : has_history(reading->source);
    if (!has_sites)
        return NULL;
    g_autofree char *sql = statement_nest(figure->sites_sql, figure->amount_sql);
    return rows_query(reading->source->database, sql, NO_VALUES, &result->sites);
}

static struct error *measure(const struct reading *reading, const struct figure *figure,
                             struct measurement *result)
{
    *result = (struct measurement){.value = -1, .counted = -1};
    if (figure->basis == FROM_SAMPLES)
        TRY(measure_samples(reading, figure, result));
    else if (figure->basis == FROM_PROCESS)
        TRY(measure_peak(reading, figure, result));
    else if (figure->basis == FROM_HEAP)
        TRY(measure_heap(reading, figure, result));
    else
        TRY(measure_history(reading, figure, result));
    return read_sites(reading, figure, result);
}

static struct error *find_gap_in_coverage(struct reading *reading)
{
    const struct source *source = reading->source;
    if (!has_history(source))
        return NULL;
    g_autoptr(json_t) costs = NULL;
    TRY(rows_query_one(source->database, sql_costs, NO_VALUES, &costs));
    if (row_integer(source->overview, "histories") < row_integer(source->overview, "processes"))
        reading->history_gap = "Some of its processes have no history.";
    if (filters_events(reading->invocation->options) && row_integer(costs, "recorded_ns") <= 0)
        reading->history_gap = "Nothing was recorded in the selected time.";
    return NULL;
}

static struct error *open_source(struct reading *reading, bool wants_heap, struct source **source)
{
    const struct invocation *invocation = reading->invocation;
    TRY(source_connect(invocation, source));
    unsigned parts = SNAPSHOT_COUNTERS | (wants_heap ? SNAPSHOT_HEAP | SNAPSHOT_HOLDERS : 0);
    TRY(source_load(*source, (struct needs){HISTORY_OPTIONAL, parts}));
    TRY(source_apply_scope(*source, invocation, NULL));
    reading->source = *source;
    const char *general_gap = take_warning(reading);
    TRY(warn_of_history(*source, invocation->report));
    reading->history_gap = take_warning(reading) ?: general_gap;
    TRY(find_gap_in_coverage(reading));
    int64_t heaps = 0;
    TRY(statement_integer((*source)->database, sql_diff_heap_count, NO_VALUES, &heaps));
    if (wants_heap && heaps)
        TRY(heap_source_choose(*source, LARGEST_HEAP, invocation->report));
    reading->heap_gap = take_warning(reading) ?: general_gap;
    return read_counters(reading);
}

struct error *measurements_read(const struct invocation *invocation, const GArray *limits,
                                GArray *measurements)
{
    bool wants_heap = false;
    for (size_t i = 0; i < limits->len; i++)
        wants_heap |=
            g_array_index(limits, struct limit, i).figure->sites_sql == sql_budget_holders;
    CLEANUP(report) struct report *own = report_create(invocation->report->console, RENDER_DATA);
    CLEANUP(source) struct source *source = NULL;
    g_autoptr(json_t) counted = json_object();
    struct reading reading = {
        .invocation = &(struct invocation){invocation->options, own, invocation->debugger},
        .counted = counted};
    TRY(open_source(&reading, wants_heap, &source));
    for (size_t i = 0; i < limits->len; i++) {
        struct measurement result;
        TRY(measure(&reading, g_array_index(limits, struct limit, i).figure, &result));
        if (result.gap)
            result.gap = intern_printf("%s. %s", source->name, result.gap);
        g_array_append_val(measurements, result);
    }
    return NULL;
}
