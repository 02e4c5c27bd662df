/* Matches the sites of two sources, between which the program may have been edited and moved. */
#include "inspector/budget/budget.h"

#include <math.h>

enum { MOST_SITES = 5 };

static char *function_key(const json_t *site)
{
    g_autofree char *file = g_path_get_basename(row_text(site, "file") ?: "");
    return g_strconcat(row_text(site, "function") ?: "", "\n", file, NULL);
}

static void add_to(json_t *row, const char *key, int64_t amount)
{
    int64_t sum = row_optional_integer(row, key) + CLAMP(amount, 0, INT64_C(1) << 60);
    json_object_set_new(row, key, json_integer(MIN(sum, INT64_C(1) << 60)));
}

/* `side` is "old" or "new". The sites of the functions in `moved` are added up without lines. */
static void add_sites(json_t *joined, const json_t *sites, const char *side, const json_t *moved)
{
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        g_autofree char *function = function_key(site);
        int64_t line = json_object_get(moved, function) ? 0 : row_integer(site, "line");
        g_autofree char *key = g_strdup_printf("%s\n%ld", function, line);
        if (!json_object_get(joined, key))
            json_object_set_new(joined, key,
                                json_pack("{ss si si}", "key", function, "old", 0, "new", 0));
        json_t *row = json_object_get(joined, key);
        json_object_update_new(
            row,
            json_pack("{ss? ss? so}", "function",
                      row_optional_text(site, "label") ?: row_text(site, "function"), "file",
                      row_text(site, "file"), "line", line ? json_integer(line) : json_null()));
        add_to(row, side, row_integer(site, "amount"));
        if (g_str_equal(side, "new") &&
            row_integer(site, "amount") > row_optional_integer(row, "most"))
            json_object_update_new(row, json_pack("{sO sO}", "most", row_value(site, "amount"),
                                                  "main_line", row_value(site, "line")));
    }
}

static json_t *join(const json_t *old_sites, const json_t *new_sites, const json_t *moved)
{
    json_t *joined = json_object();
    add_sites(joined, old_sites, "old", moved);
    add_sites(joined, new_sites, "new", moved);
    return joined;
}

/* An edit has moved a function if a good part of its amount was on lines that now have none. */
static json_t *moved_functions(json_t *lines)
{
    json_t *functions = json_object();
    for (void *each = json_object_iter(lines); each; each = json_object_iter_next(lines, each)) {
        const json_t *line = json_object_iter_value(each);
        if (!json_object_get(functions, row_text(line, "key")))
            json_object_set_new(functions, row_text(line, "key"), json_object());
        add_to(json_object_get(functions, row_text(line, "key")),
               row_integer(line, "new") ? "stayed" : "gone", row_integer(line, "old"));
    }
    const char *key = NULL;
    json_t *function = NULL;
    void *next = NULL;
    json_object_foreach_safe(functions, next, key, function)
    {
        if (row_optional_integer(function, "gone") <= row_optional_integer(function, "stayed") / 4)
            json_object_del(functions, key);
    }
    return functions;
}

/* Whether the change is within two standard errors, as when one run has a stray sample. */
static bool may_be_noise(const json_t *row, int64_t interval)
{
    double amounts = (double)(row_optional_integer(row, "old") + row_integer(row, "new"));
    return (double)row_integer(row, "change") < 2 * sqrt(amounts * (double)interval);
}

json_t *grown_sites(const json_t *old_sites, const json_t *new_sites, int64_t interval)
{
    g_autoptr(json_t) lines = join(old_sites, new_sites, NULL);
    g_autoptr(json_t) moved = moved_functions(lines);
    g_autoptr(json_t) joined = join(old_sites, new_sites, moved);
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    for (void *each = json_object_iter(joined); each; each = json_object_iter_next(joined, each)) {
        json_t *row = json_object_iter_value(each);
        json_object_set_new(row, "change",
                            json_integer(row_integer(row, "new") - row_integer(row, "old")));
        if (row_optional_integer(row, "most") >
            row_integer(row, "new") / 10 * 9) /* a moved function with one main line */
            json_object_set(row, "line", json_object_get(row, "main_line"));
        json_object_del(row, "key");
        json_object_del(row, "most");
        json_object_del(row, "main_line");
        if (!old_sites)
            json_object_set_new(row, "old", json_null());
        g_ptr_array_add(ranked, row);
    }
    rows_sort_descending(ranked, "change");
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(ranked->len, MOST_SITES); i++) {
        int64_t change = row_integer(ranked->pdata[i], "change");
        if (change > 0 && change >= row_integer(ranked->pdata[0], "change") / 10 &&
            (i == 0 || !may_be_noise(ranked->pdata[i], interval)))
            json_array_append(rows, ranked->pdata[i]);
    }
    return rows;
}
