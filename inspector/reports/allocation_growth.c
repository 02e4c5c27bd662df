/* Finds the sites of a row's growth in a diff: those that hold more of it in the newer heap. */
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/allocation_parts.h"

struct error *growth_read_sites(const struct source *source, const char *subject, json_t *rows,
                                json_t **summary)
{
    g_clear_pointer(summary, json_decref);
    TRY(allocation_parts_create(source, summary));
    json_object_set(*summary, "pid",
                    json_object_get(source->chosen_snapshot, "pid") ?: json_null());
    if (!row_integer(*summary, "is_known"))
        return NULL;
    g_autoptr(json_t) sites = NULL;
    TRY(allocation_parts_sites(source, subject, &sites));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_t *parts = row_text(row, "id") ? json_object_get(sites, row_text(row, "id"))
                                            : parts_of_id(sites, row_integer(row, "id"));
        if (parts)
            json_object_set(row, "sites", parts);
    }
    return NULL;
}

void growth_join_sites(json_t *joined, const json_t *row, bool is_new)
{
    const json_t *sites = json_object_get(row, "sites");
    for (size_t i = 0; i < json_array_size(sites); i++)
        parts_append(joined, is_new ? "new_sites" : "old_sites", json_array_get(sites, i));
}

static json_t *changes_by_site(const json_t *row, enum site_detail detail)
{
    json_t *changes = json_object();
    parts_sum_by_site(changes, json_object_get(row, "new_sites"), 1, detail);
    parts_sum_by_site(changes, json_object_get(row, "old_sites"), -1, detail);
    return changes;
}

/* A line grows by no more than its function, so that a line that an edit has moved is not taken
 * for a new one. */
static json_t *sites_of_growth(const json_t *row, const json_t *summary)
{
    if (row_integer(row, "size_change") <= 0)
        return json_array();
    g_autoptr(json_t) lines = changes_by_site(row, SITE_LINE);
    g_autoptr(json_t) functions = changes_by_site(row, SITE_FUNCTION);
    for (void *each = json_object_iter(lines); each; each = json_object_iter_next(lines, each)) {
        json_t *line = json_object_iter_value(each);
        g_autofree char *key = site_key(line, SITE_FUNCTION);
        const json_t *function = json_object_get(functions, key);
        if (row_integer(function, "bytes") < row_integer(line, "bytes")) {
            json_object_set(line, "bytes", json_object_get(function, "bytes"));
            json_object_set(line, "samples", json_object_get(function, "samples"));
        }
    }
    return parts_largest(lines, row_integer(row, "size_change"), summary);
}

/* If the older heap of one process has no known allocations, sampling began after it, and all
 * samples are of growth. For two processes, that does not follow. */
static bool are_comparable(const json_t *old_summary, const json_t *new_summary)
{
    return row_integer(old_summary, "is_known") ||
           (row_integer(old_summary, "pid") &&
            row_integer(old_summary, "pid") == row_integer(new_summary, "pid"));
}

void growth_add_sites(struct report *report, json_t *rows, const json_t *old_summary,
                      const json_t *new_summary)
{
    bool is_known = row_integer(new_summary, "is_known");
    if (is_known && !are_comparable(old_summary, new_summary)) {
        report_note(report, "The older heap has no known sites of allocation, so those of the "
                            "growth are unknown. The top command shows those of the newer heap.");
        is_known = false;
    }
    g_autoptr(json_t) summary = json_deep_copy(new_summary);
    if (row_integer(old_summary, "is_estimate"))
        json_object_set_new(summary, "is_estimate", json_integer(1));
    if (is_known)
        note_allocation_parts(report, summary);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set_new(row, "allocated_at",
                            is_known ? sites_of_growth(row, summary) : json_null());
        json_object_del(row, "old_sites");
        json_object_del(row, "new_sites");
    }
}
