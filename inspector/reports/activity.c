#include "inspector/reports/activity.h"

#include "core_reader/model/runtime.h"
#include "sql/embedded.h"

/* A damaged database may hold any number, and the rules add and multiply them. */
static int64_t amount(const json_t *row, const char *key)
{
    return CLAMP(row_integer(row, key), 0, INT64_C(1) << 56);
}

static struct top_site top_site(const struct report *report, const json_t *row, const char *total)
{
    if (!row_has(row, "function"))
        return (struct top_site){0};
    return (struct top_site){site_text(report, row), amount(row, "amount"), amount(row, total)};
}

static struct gc_work work_of(const json_t *row)
{
    return (struct gc_work){amount(row, "collections"), amount(row, "pause_ns")};
}

struct error *activity_read_figures(const struct source *source, int64_t snapshot_id,
                                    struct gc_activity *activity)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_activity_figures, VALUES(value_known(snapshot_id)),
                   &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = intern_text(row_text(row, "name") ?: "");
        const char *note = intern_text(row_text(row, "note"));
        if (row_integer(row, "is_setting"))
            figures_add_setting(
                &activity->figures,
                (struct setting){name, row_integer(row, "value"),
                                 json_real_value(row_value(row, "value")), .origin = note,
                                 .set_by = intern_text(row_text(row, "set_by") ?: "")});
        else
            figures_add_counter(&activity->figures,
                                (struct counter){name, row_integer(row, "value"), .caveat = note});
    }
    return NULL;
}

static struct error *read_process(const struct source *source, struct gc_activity *activity)
{
    const json_t *heap = source->chosen_snapshot;
    g_autoptr(json_t) process = NULL;
    TRY(rows_query_one(source->database, sql_activity_process,
                       VALUES(value_known(heap ? row_integer(heap, "id") : 0)), &process));
    if (row_integer(process, "runtimes") == 1)
        activity->runtime = runtime_named(row_text(process, "runtime") ?: "");
    activity->version = intern_text(row_text(process, "runtime_version") ?: "");
    activity->figures.heap_size = amount(process, "heap_size");
    TRY(activity_read_figures(source, row_integer(process, "snapshot_id"), activity));

    int64_t moment = heap ? row_integer(heap, "taken_at") : row_integer(process, "ended_at");
    g_autoptr(json_t) sizes = NULL;
    TRY(rows_query_one(source->database, sql_activity_heap,
                       VALUES(value_integer(row_integer(process, "id")), value_known(moment)),
                       &sizes));
    activity->peak_heap_size = MAX(amount(sizes, "peak_size"), activity->figures.heap_size);
    activity->last_major_heap_size = amount(sizes, "last_size");
    activity->since_last_major_ns = amount(sizes, "since_ns");
    return NULL;
}

static struct error *read_totals(const struct source *source, const struct options *options,
                                 struct gc_activity *activity, int64_t *kept_pause_ns)
{
    g_autoptr(json_t) summary = NULL;
    TRY(query_pause_summary(source, options, &summary));
    activity->all = work_of(summary);
    activity->wall_ns = amount(summary, "window_ns");
    activity->pause_cpu_ns = amount(summary, "cpu_ns");
    activity->longest_pause_ns = amount(summary, "max_pause_ns");
    activity->is_share_of_cpu = row_has(summary, "cpu_share");
    activity->wall_share = json_number_value(
        row_value(summary, row_has(summary, "busy_wall_share") ? "busy_wall_share" : "wall_share"));
    activity->time_share = activity->is_share_of_cpu
                               ? json_number_value(row_value(summary, "cpu_share"))
                               : activity->wall_share;
    if (row_integer(summary, "times_are_disturbed"))
        activity->time_share = activity->wall_share = 0;
    *kept_pause_ns = count_missing_events(source) ? amount(summary, "paused_ns") : 0;
    return NULL;
}

static struct error *read_causes(const struct source *source, const struct report *report,
                                 struct gc_activity *activity)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_activity_causes, NO_VALUES, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *kind = row_text(row, "kind");
        struct gc_work *work = g_str_equal(kind, "explicit")   ? &activity->requested
                               : g_str_equal(kind, "external") ? &activity->external
                                                               : &activity->other;
        *work = work_of(row);
        work->site = top_site(report, row, "collections");
    }
    return NULL;
}

/* Reasons are known only of single events. If some are lost, the others stand for them. */
static struct error *read_majors(const struct source *source, int64_t kept_pause_ns,
                                 struct gc_activity *activity)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_activity_majors, NO_VALUES, &rows));
    double kept_share = MIN(share_of(kept_pause_ns, activity->all.pause_ns), 1) ?: 1;
    for (size_t i = 0; i < MIN(json_array_size(rows), MAX_MAJOR_GROUPS); i++) {
        const json_t *row = json_array_get(rows, i);
        struct gc_work work = work_of(row);
        work.pause_ns = (int64_t)MIN((double)work.pause_ns / kept_share, 0x1p56);
        work.is_extrapolated = kept_share < 1;
        activity->majors[i] = (struct major_group){intern_text(row_text(row, "reason")),
                                                   row_integer(row, "has_compaction"), work};
    }
    return NULL;
}

static struct error *read_growth(const struct source *source, struct gc_activity *activity)
{
    g_autoptr(json_t) start = NULL;
    g_autoptr(json_t) resident = NULL;
    TRY(rows_query_one(source->database, sql_activity_startup, NO_VALUES, &start));
    TRY(rows_query_one(source->database, sql_activity_resident, NO_VALUES, &resident));
    activity->startup =
        (struct startup){amount(start, "duration_ns"), amount(start, "first_heap_size"),
                         amount(start, "last_heap_size"), work_of(start)};
    activity->resident_growth =
        (struct resident_growth){amount(resident, "pid"),
                                 amount(resident, "duration_ns"),
                                 {amount(resident, "first_size"), amount(resident, "middle_size"),
                                  amount(resident, "last_size")}};
    return NULL;
}

static struct error *read_allocator(const struct source *source, const struct report *report,
                                    const char *column, struct top_site *site)
{
    g_autofree char *sql = statement_nest(sql_activity_allocator, column);
    g_autoptr(json_t) row = NULL;
    TRY(rows_query_one(source->database, sql, NO_VALUES, &row));
    *site = top_site(report, row, "total");
    return NULL;
}

static struct error *read_history(const struct source *source, const struct invocation *invocation,
                                  struct gc_activity *activity)
{
    int64_t kept_pause_ns = 0;
    TRY(read_totals(source, invocation->options, activity, &kept_pause_ns));
    TRY(read_causes(source, invocation->report, activity));
    TRY(read_majors(source, kept_pause_ns, activity));
    TRY(read_growth(source, activity));
    if (!has_samples(source) || filters_events(invocation->options)) /* samples have no times */
        return NULL;
    TRY(read_allocator(source, invocation->report, "bytes", &activity->allocator));
    return read_allocator(source, invocation->report, "promoted_bytes", &activity->promoter);
}

static struct error *read_heap(const struct source *source, struct gc_activity *activity)
{
    g_autoptr(json_t) memory = NULL;
    TRY(rows_query_one(source->database, sql_heap_memory, NO_VALUES, &memory));
    int64_t of_garbage = amount(memory, "garbage_external_size");
    activity->garbage_size = amount(memory, "garbage_size") + of_garbage;
    activity->reachable_size = amount(memory, "reachable_size") + amount(memory, "uncertain_size") +
                               amount(memory, "external_size") - of_garbage;
    activity->resident_size = amount(memory, "resident_size");
    int64_t resident_data = activity->resident_size - amount(memory, "file_size") -
                            amount(memory, "jit_size") - amount(memory, "tables_size");
    activity->data_size = MAX(resident_data, activity->reachable_size + activity->garbage_size);
    return NULL;
}

struct error *activity_read(const struct source *source, const struct invocation *invocation,
                            struct gc_activity *activity)
{
    *activity = (struct gc_activity){0};
    TRY(read_process(source, activity));
    if (has_history(source))
        TRY(read_history(source, invocation, activity));
    return source->chosen_snapshot ? read_heap(source, activity) : NULL;
}

const struct advisor *activity_advisor(const struct gc_activity *activity)
{
    return activity->runtime ? activity->runtime->advisor : NULL;
}
