/* Finds the sites of a row's growth in a diff: those that hold more of it in the newer heap. */
#include "core_reader/model/redaction.h"
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/allocation_parts.h"

#include <math.h>

static const double NEGLIGIBLE = 0.1; /* as a share of a growth */

/* Only some exports of a dump have the names of its methods, so dumps are compared without them. */
static void forget_methods(json_t *parts)
{
    for (size_t i = 0; i < json_array_size(parts); i++)
        json_object_set_new(json_array_get(parts, i), "function", json_string(UNNAMED_METHOD));
}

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
        if (row_is_of_dump(source->chosen_snapshot))
            forget_methods(parts);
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

static double variance_of(const json_t *part)
{
    return json_number_value(row_value(part, "variance"));
}

/* Whether the growth at known sites is clearly more than that of the row. The new memory has then
 * replaced memory without a site, and any of its lines may have only replaced. */
static bool has_replaced_memory(json_t *lines, int64_t size_change)
{
    double bytes = 0;
    double variance = 0;
    for (void *each = json_object_iter(lines); each; each = json_object_iter_next(lines, each)) {
        bytes += (double)row_integer(json_object_iter_value(each), "bytes");
        variance += variance_of(json_object_iter_value(each));
    }
    return bytes - (double)size_change >
           MAX(STANDARD_ERRORS * sqrt(fabs(variance)), NEGLIGIBLE * (double)size_change);
}

/* Maps each function to its lines. A file's directory may change with each deployment. */
static json_t *lines_by_function(json_t *lines)
{
    json_t *functions = json_object();
    for (void *each = json_object_iter(lines); each; each = json_object_iter_next(lines, each)) {
        json_t *line = json_object_iter_value(each);
        g_autofree char *file = g_path_get_basename(row_text(line, "file") ?: "");
        g_autofree char *key = g_strconcat(row_text(line, "function") ?: "", "\n", file, NULL);
        parts_append(functions, key, line);
    }
    return functions;
}

/* A line that an edit has moved seems to shrink at its old number and to grow at its new one. So
 * lines are named only if their function's shrinking lines are negligible. Otherwise the function's
 * net growth is one site without a line. */
static void add_growth_of_function(json_t *sites, json_t *lines)
{
    double grown = 0;
    double shrunk = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        double bytes = (double)row_integer(json_array_get(lines, i), "bytes");
        *(bytes > 0 ? &grown : &shrunk) += fabs(bytes);
    }
    if (shrunk <= NEGLIGIBLE * (grown - shrunk)) {
        for (size_t i = 0; i < json_array_size(lines); i++) {
            if ((double)row_integer(json_array_get(lines, i), "bytes") > shrunk)
                json_array_append(sites, json_array_get(lines, i));
        }
        return;
    }
    g_autoptr(json_t) sums = json_object();
    parts_sum_by_site(sums, lines, 1, SITE_FUNCTION);
    json_t *function = json_object_iter_value(json_object_iter(sums));
    json_object_set_new(function, "line", json_null());
    json_array_append(sites, function);
}

/* Samples say nothing about a growth that is less than their standard error. */
static void remove_noise(json_t *sites, int64_t size_change)
{
    for (size_t i = json_array_size(sites); i-- > 0;) {
        if (sqrt(fabs(variance_of(json_array_get(sites, i)))) > (double)size_change)
            json_array_remove(sites, i);
    }
}

static json_t *sites_of_growth(struct report *report, const json_t *row, const json_t *summary)
{
    int64_t size_change = row_integer(row, "size_change");
    if (size_change <= 0)
        return json_array();
    g_autoptr(json_t) lines = json_object();
    parts_sum_by_site(lines, json_object_get(row, "new_sites"), 1, SITE_LINE);
    parts_sum_by_site(lines, json_object_get(row, "old_sites"), -1, SITE_LINE);
    if (has_replaced_memory(lines, size_change)) {
        report_note(
            report,
            "Some rows do not say where their growth was allocated, because new memory in them has "
            "replaced memory from before sampling or tracing began. Compare two "
            "later heaps.");
        return json_array();
    }
    g_autoptr(json_t) functions = lines_by_function(lines);
    g_autoptr(json_t) sites = json_array();
    for (void *each = json_object_iter(functions); each;
         each = json_object_iter_next(functions, each))
        add_growth_of_function(sites, json_object_iter_value(each));
    remove_noise(sites, size_change);
    return parts_largest(sites, size_change, summary);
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
        report_note(report,
                    "The older heap has no known allocation sites, so gcwhy cannot say where the "
                    "growth was allocated. The top command shows the newer heap's sites.");
        is_known = false;
    }
    if (is_known && row_integer(old_summary, "is_known") &&
        row_integer(old_summary, "is_traced") != row_integer(new_summary, "is_traced")) {
        report_note(report, "One heap has traced allocation sites and the other has sampled "
                            "ones, which cannot be compared. The top command shows those of each.");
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
                            is_known ? sites_of_growth(report, row, summary) : json_null());
        json_object_del(row, "old_sites");
        json_object_del(row, "new_sites");
    }
}
