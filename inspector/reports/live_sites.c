#include "inspector/reports/live_sites.h"

#include "core_reader/base/progress.h"
#include "inspector/reports/allocation_parts.h"
#include "inspector/reports/heap.h"
#include "sql/embedded.h"

bool shows_holders_of_sites(const struct options *options)
{
    return sorts_by(options, "live") && (!options->by || g_str_equal(options->by, "line") ||
                                         g_str_equal(options->by, "function"));
}

struct error *live_sites_load(struct source *source, struct report *report, bool wants_holders)
{
    enum {
        PARTS = SNAPSHOT_HEAP | SNAPSHOT_HOLDERS | SNAPSHOT_ALLOCATIONS | SNAPSHOT_PROGRAM_DATA
    };
    TRY(source_load(source, (struct needs){HISTORY_REQUIRED, .parts_without_history = PARTS}));
    int64_t samplings = 0;
    TRY(statement_integer(source->database, sql_sampling_count, NO_VALUES, &samplings));
    if (samplings && !wants_holders)
        return NULL;
    struct error *error = source_add_snapshot(source, PARTS);
    if (!error || !samplings)
        return error;
    report_note(report, "The holders are unknown: %s", error_to_text(error));
    return progress_report(NULL, 0, 0); /* fails if the user has interrupted */
}

struct error *live_sites_use_traced(const struct source *source, struct report *report,
                                    bool *is_traced)
{
    *is_traced = false;
    if (has_samples(source))
        return NULL;
    g_autoptr(json_t) summary = NULL;
    TRY(allocation_parts_create(source, &summary));
    *is_traced = row_integer(summary, "is_known");
    if (!*is_traced)
        return NULL;
    report_note(report, "These are the reachable objects whose allocation the program has traced "
                        "itself. What has been freed is unknown.");
    note_allocation_parts(report, summary);
    TRY(warn_of_snapshot(source, report, "heap"));
    return statement_run_script(source->database, sql_allocation_parts_as_totals);
}

/* *holders maps each site_key to an array of parts. */
static struct error *query_holders(const struct source *source, enum site_detail detail,
                                   json_t **holders)
{
    g_autoptr(json_t) parts = NULL;
    TRY(rows_query(source->database, sql_allocation_parts_holders,
                   VALUES(value_integer(detail >= SITE_FILE), value_integer(detail >= SITE_LINE)),
                   &parts));
    *holders = json_object();
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        g_autofree char *key = site_key(part, detail);
        parts_append(*holders, key, part);
        json_object_del(part, "function");
        json_object_del(part, "file");
        json_object_del(part, "line");
    }
    return NULL;
}

/* In text, a function's row has no file if its name is unique. */
static enum site_detail detail_of(const json_t *row)
{
    if (json_object_get(row, "line"))
        return SITE_LINE;
    return json_object_get(row, "file") ? SITE_FILE : SITE_FUNCTION;
}

static struct error *add_holders(const struct source *source, const json_t *summary,
                                 enum site_detail detail, json_t *rows)
{
    g_autoptr(json_t) holders = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (detail_of(row) != detail)
            continue;
        if (!holders)
            TRY(query_holders(source, detail, &holders));
        g_autofree char *key = site_key(row, detail);
        json_object_set_new(
            row, "held_by",
            parts_largest(json_object_get(holders, key), row_integer(row, "live_bytes"), summary));
    }
    return NULL;
}

struct error *live_sites_add_holders(const struct source *source, struct report *report,
                                     json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set_new(json_array_get(rows, i), "held_by", json_null());
    g_autoptr(json_t) summary = NULL;
    TRY(allocation_parts_create(source, &summary));
    if (!row_integer(summary, "is_known"))
        return NULL;
    for (enum site_detail detail = 0; detail < SITE_DETAILS; detail++)
        TRY(add_holders(source, summary, detail, rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (rows_any_inexact(row_value(json_array_get(rows, i), "held_by")))
            note_uncertain(report);
    }
    note_allocation_parts(report, summary);
    if (has_samples(source))
        report_note(report, "Live bytes without a holder are garbage that has not been collected "
                            "yet, or are newer than the snapshot of the heap.");
    return warn_of_snapshot(source, report, "heap");
}

void format_held_by(GString *out, const json_t *row, const char *key)
{
    const json_t *holder = json_array_get(row_value(row, key), 0);
    if (!holder)
        return;
    format_part_share(out, holder, "share");
    format_holder(g_string_append_c(out, ' '), holder, "name");
    append_few_samples_mark(out, holder);
}
