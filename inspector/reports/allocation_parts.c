#include "inspector/reports/allocation_parts.h"

#include "inspector/analysis/allocations.h"
#include "inspector/source/warnings.h"
#include "sql/embedded.h"

#include <math.h>

#define FEW_SAMPLES_MARK "[few samples]"

enum { MOST_PARTS = 5, PERCENT = 100 };

static struct error *add_sums(const struct source *source, const GArray *sums, bool are_of_holders)
{
    const struct heap *heap = source->heap;
    for (size_t i = 0; i < sums->len; i++) {
        const struct allocation_sum *sum = &g_array_index(sums, struct allocation_sum, i);
        struct value group = value_integer(sum->group);
        TRY(statement_run(
            source->database, sql_allocation_parts_add,
            VALUES(are_of_holders ? group : NULL_VALUE,
                   value_text(are_of_holders ? heap->type_names->pdata[sum->type] : NULL),
                   are_of_holders ? NULL_VALUE : group,
                   value_integer(heap_allocation_stack(heap, sum->stack)->id),
                   value_integer((int64_t)sum->samples), value_integer((int64_t)sum->bytes),
                   value_real(sum->variance))));
    }
    return NULL;
}

static struct error *create_table(const struct source *source)
{
    int64_t has_rows = 0;
    TRY(statement_run_script(source->database, sql_allocation_parts));
    TRY(statement_integer(source->database, sql_heap_has_object_rows, NO_VALUES, &has_rows));
    if (has_rows || !source->heap || !(source->parts & SNAPSHOT_ALLOCATIONS))
        return NULL;
    g_autoptr(GArray) sums = allocations_by_holder(source->heap);
    return add_sums(source, sums, true);
}

struct error *allocation_parts_create(const struct source *source, json_t **summary)
{
    int64_t exists = 0;
    TRY(statement_integer(source->database, sql_allocation_parts_exist, NO_VALUES, &exists));
    if (!exists)
        TRY(create_table(source));
    return rows_query_one(source->database, sql_allocation_parts_summary, NO_VALUES, summary);
}

struct error *allocation_parts_add_retainers(const struct source *source, const GArray *objects)
{
    g_autoptr(GArray) sums = NULL;
    TRY(allocations_by_retainer(source->heap, objects, &sums));
    return add_sums(source, sums, false);
}

void parts_append(json_t *map, const char *key, json_t *part)
{
    if (!json_object_get(map, key))
        json_object_set_new(map, key, json_array());
    json_array_append(json_object_get(map, key), part);
}

struct error *allocation_parts_sites(const struct source *source, const char *subject,
                                     json_t **sites)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_allocation_parts_sites, VALUES(value_text(subject)),
                   &rows));
    *sites = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        parts_append(*sites, row_text(row, "subject") ?: "", row);
        json_object_del(row, "subject");
    }
    return NULL;
}

json_t *parts_of_id(const json_t *map, int64_t id)
{
    g_autofree char *key = g_strdup_printf("%ld", id);
    return json_object_get(map, key);
}

char *site_key(const json_t *row, enum site_detail detail)
{
    return g_strdup_printf("%s\n%s:%ld", row_text(row, "function") ?: "",
                           detail >= SITE_FILE ? row_text(row, "file") ?: "" : "",
                           detail >= SITE_LINE ? row_integer(row, "line") : 0);
}

static double number_of(const json_t *row, const char *key)
{
    return json_number_value(row_value(row, key));
}

/* Wraps on overflow, which only a damaged database can cause. */
static void add_integer(json_t *sum, const json_t *part, const char *key, int sign)
{
    uint64_t added = (uint64_t)row_integer(part, key) * (uint64_t)sign;
    uint64_t total = (uint64_t)row_integer(sum, key) + added;
    json_object_set_new(sum, key, json_integer((json_int_t)total));
}

void parts_sum_by_site(json_t *sums, const json_t *parts, int sign, enum site_detail detail)
{
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *part = json_array_get(parts, i);
        g_autofree char *key = site_key(part, detail);
        json_t *sum = json_object_get(sums, key);
        if (!sum) {
            sum = json_copy(part);
            json_object_update_new(
                sum, json_pack("{si si si}", "samples", 0, "bytes", 0, "variance", 0));
            json_object_set_new(sums, key, sum);
        }
        add_integer(sum, part, "samples", sign);
        add_integer(sum, part, "bytes", sign);
        json_object_set_new(sum, "variance",
                            json_real(number_of(sum, "variance") + number_of(part, "variance")));
    }
}

static json_t *reported_part(json_t *part, double whole, const json_t *summary)
{
    json_t *row = json_copy(part);
    json_object_del(row, "variance");
    json_object_update_new(row, json_pack("{sI sf sf si}", "samples",
                                          (json_int_t)MAX(row_integer(part, "samples"), 0), "share",
                                          number_of(part, "bytes") / whole, "standard_error",
                                          round(sqrt(fabs(number_of(part, "variance")))),
                                          "is_estimate", row_integer(summary, "is_estimate") != 0));
    return row;
}

json_t *parts_largest(json_t *parts, int64_t whole, const json_t *summary)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(parts); i++)
        g_ptr_array_add(all, json_array_get(parts, i));
    for (void *each = json_object_iter(parts); each; each = json_object_iter_next(parts, each))
        g_ptr_array_add(all, json_object_iter_value(each));
    rows_sort_descending(all, "bytes");
    double total = 0;
    size_t count = 0;
    while (count < all->len && row_integer(all->pdata[count], "bytes") > 0)
        total += number_of(all->pdata[count++], "bytes");
    json_t *largest = json_array();
    for (size_t i = 0; i < MIN(count, MOST_PARTS); i++)
        json_array_append_new(largest,
                              reported_part(all->pdata[i], MAX(total, (double)whole), summary));
    return largest;
}

void format_part_share(GString *out, const json_t *row, const char *key)
{
    double percent = PERCENT * number_of(row, key);
    if (percent < 1)
        g_string_append(out, "<1%");
    else
        g_string_append_printf(out, "%s%.0f%%",
                               row_integer(row, "is_estimate") ? ESTIMATE_MARK : "", percent);
}

void append_few_samples_mark(GString *out, const json_t *part)
{
    if (STANDARD_ERRORS * number_of(part, "standard_error") > number_of(part, "bytes"))
        g_string_append(out, " " FEW_SAMPLES_MARK);
}

void note_allocation_parts(struct report *report, const json_t *summary)
{
    const double MOST = 0.8;
    if (row_integer(summary, "is_estimate"))
        note_estimates(report);
    double known = number_of(summary, "bytes");
    double reachable = number_of(summary, "reachable_size");
    if (known + STANDARD_ERRORS * sqrt(fabs(number_of(summary, "variance"))) < MOST * reachable)
        report_note(report,
                    "Only %.0f%% of the reachable memory has a known allocation site, so the "
                    "shares are too low. The rest may have been allocated before a fork, or while "
                    "sampling or tracing was off.",
                    PERCENT * known / reachable);
}
