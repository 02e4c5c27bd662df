#include "inspector/reports/changed_rows.h"

#include "core_reader/model/closure_names.h"
#include "core_reader/model/redaction.h"
#include "inspector/reports/allocated_at.h"

static void add_number(json_t *row, const char *prefix, const char *figure, const char *suffix,
                       int64_t number)
{
    g_autofree char *key = g_strconcat(prefix, figure, suffix, NULL);
    int64_t sum = 0;
    bool overflows = __builtin_add_overflow(row_optional_integer(row, key), number, &sum);
    json_object_set_new(row, key, overflows ? json_null() : json_integer(sum));
}

static json_t *names_of(const json_t *rows)
{
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set_new(names, row_text(json_array_get(rows, i), "name") ?: "", json_true());
    return names;
}

static bool only_other_has(const char *name, const json_t *names, const json_t *other_names)
{
    return json_object_get(other_names, name) && !json_object_get(names, name);
}

/* The other source may have a shorter name for the same row: without the key in
 * Thread.current[:key], which is data, or a shorter form of a closure's type. */
static const char *matching_name(const char *name, const json_t *names, const json_t *other_names)
{
    if (json_object_get(other_names, name))
        return name;
    const char *without_keys = holder_without_keys(name);
    if (only_other_has(without_keys, names, other_names))
        return without_keys;
    g_auto(GStrv) shorter = closure_shorter_names(name);
    for (char **each = shorter; *each; each++) {
        if (only_other_has(*each, names, other_names))
            return intern_text(*each);
    }
    return name;
}

static void add_rows(json_t *by_name, const char *const *figures, const json_t *rows,
                     const json_t *other_rows, bool are_new)
{
    g_autoptr(json_t) names = names_of(rows);
    g_autoptr(json_t) other_names = names_of(other_rows);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = matching_name(row_text(row, "name") ?: "", names, other_names);
        if (!json_object_get(by_name, name))
            json_object_set_new(by_name, name, json_pack("{ss}", "name", name));
        json_t *joined = json_object_get(by_name, name);
        growth_join_sites(joined, row, are_new);
        for (size_t k = 0; figures[k]; k++) {
            int64_t number = MAX(row_integer(row, figures[k]), 0);
            add_number(joined, "old_", figures[k], "", are_new ? 0 : number);
            add_number(joined, "new_", figures[k], "", are_new ? number : 0);
            add_number(joined, "", figures[k], "_change", are_new ? number : -number);
        }
    }
}

/* A leak keeps its rank even if the uncertain part of its row shrinks as much as the leak grows. */
static int64_t weight_of(const json_t *row, const char *key)
{
    return MAX(llabs(row_integer(row, key)),
               llabs(row_optional_integer(row, "certain_size_change")));
}

static int compare_changes(const void *one, const void *other, void *key)
{
    int64_t a = weight_of(*(json_t *const *)one, key);
    int64_t b = weight_of(*(json_t *const *)other, key);
    return (a < b) - (a > b);
}

json_t *changed_rows(const char *const *figures, const json_t *old_rows, const json_t *new_rows)
{
    g_autoptr(json_t) by_name = json_object();
    add_rows(by_name, figures, old_rows, new_rows, false);
    add_rows(by_name, figures, new_rows, old_rows, true);
    g_autofree char *first = g_strconcat(figures[0], "_change", NULL);
    g_autofree char *second = g_strconcat(figures[1], "_change", NULL);
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (void *each = json_object_iter(by_name); each;
         each = json_object_iter_next(by_name, each)) {
        json_t *row = json_object_iter_value(each);
        if (weight_of(row, first) || row_integer(row, second))
            g_ptr_array_add(changed, row);
    }
    g_ptr_array_sort_with_data(changed, compare_changes, first);
    json_t *rows = json_array();
    for (size_t i = 0; i < changed->len; i++)
        json_array_append(rows, changed->pdata[i]);
    return rows;
}
