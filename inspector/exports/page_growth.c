/* The page's section on growth: the snapshots of one process, and the holders that changed most. */
#include "core_reader/model/redaction.h"
#include "inspector/exports/page.h"
#include "inspector/reports/memory.h"
#include "inspector/reports/renamed_holders.h"
#include "sql/embedded.h"

enum { SHOWN_SNAPSHOTS = 20 };

static const struct column SNAPSHOT_COLUMNS[] = {
    {"time", "taken_at", format_clock},
    {"snapshot", "id", format_plain, COLUMN_RIGHT},
    {"reachable", "size", format_size, COLUMN_RIGHT},
    {"resident", "resident_size", format_size, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"", "size", .flags = COLUMN_BAR},
    {0},
};

static const struct column CHANGE_COLUMNS[] = {
    {"change", "change", format_size_change, COLUMN_RIGHT},
    {"first", "old_size", format_size, COLUMN_RIGHT},
    {"last", "new_size", format_size, COLUMN_RIGHT},
    {"holder", "name", format_plain},
    {0},
};

/* Makes a snapshot the chosen one, and reads its holders and the parts of its memory. */
static struct error *read_snapshot(struct database *database, const json_t *snapshot,
                                   json_t **holders, json_t **memory)
{
    TRY(statement_run(database, sql_page_choose_snapshot,
                      VALUES(value_integer(row_integer(snapshot, "id")))));
    g_autofree char *sql = statement_nest(sql_page_growth, sql_diff_holders);
    TRY(rows_query(database, sql, NO_VALUES, holders));
    return rows_query_one(database, sql_heap_memory, NO_VALUES, memory);
}

/* Rows are matched by names that last, but a row that has one holder shows that holder's name. */
static void add_sizes(json_t *by_name, const json_t *holders, const char *key)
{
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const json_t *holder = json_array_get(holders, i);
        const char *name = holder_without_data(row_text(holder, "name") ?: "");
        if (!json_object_get(by_name, name))
            json_object_set_new(
                by_name, name, json_pack("{ss si si}", "name", name, "old_size", 0, "new_size", 0));
        json_t *row = json_object_get(by_name, name);
        g_autofree char *shown = formatted(format_holder, holder, "shown_name");
        if (row_integer(holder, "size"))
            json_object_set_new(row, "name", json_string(row_integer(row, key) ? name : shown));
        uint64_t sum = (uint64_t)row_integer(row, key) + (uint64_t)row_integer(holder, "size");
        json_object_set_new(row, key, json_integer((json_int_t)MIN(sum, INT64_MAX)));
    }
}

static int compare_changes(const void *one, const void *other)
{
    int64_t a = llabs(row_integer(*(json_t *const *)one, "change"));
    int64_t b = llabs(row_integer(*(json_t *const *)other, "change"));
    return (a < b) - (a > b);
}

/* The holders whose sizes differ, the largest change first. */
static json_t *changed_holders(json_t *old_holders, json_t *new_holders)
{
    holders_align_names(old_holders, new_holders);
    g_autoptr(json_t) by_name = json_object();
    add_sizes(by_name, old_holders, "old_size");
    add_sizes(by_name, new_holders, "new_size");
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (void *each = json_object_iter(by_name); each;
         each = json_object_iter_next(by_name, each)) {
        json_t *row = json_object_iter_value(each);
        int64_t change = row_integer(row, "new_size") - row_integer(row, "old_size");
        json_object_set_new(row, "change", json_integer(change));
        if (change)
            g_ptr_array_add(changed, row);
    }
    g_ptr_array_sort(changed, compare_changes);
    json_t *rows = json_array();
    for (size_t i = 0; i < changed->len; i++)
        json_array_append(rows, changed->pdata[i]);
    return rows;
}

struct error *page_add_growth(const struct page *page)
{
    struct database *database = page->source->database;
    g_autoptr(json_t) snapshots = NULL;
    TRY(rows_query(database, sql_page_snapshots, VALUES(value_integer(SHOWN_SNAPSHOTS)),
                   &snapshots));
    const json_t *first = json_array_get(snapshots, 0);
    if (!first)
        return NULL;
    report_table(page->report, NULL, SNAPSHOT_COLUMNS, snapshots);
    if ((size_t)row_integer(first, "heaps") > json_array_size(snapshots))
        report_note(page->report, "These are %zu of the %ld snapshots, evenly spaced.",
                    json_array_size(snapshots), row_integer(first, "heaps"));

    g_autoptr(json_t) old_holders = NULL;
    g_autoptr(json_t) old_memory = NULL;
    g_autoptr(json_t) new_holders = NULL;
    g_autoptr(json_t) new_memory = NULL;
    TRY(read_snapshot(database, first, &old_holders, &old_memory));
    TRY(read_snapshot(database, page->source->chosen_snapshot, &new_holders, &new_memory));
    show_grown_part(page->report, old_memory, new_memory);
    g_autoptr(json_t) rows = changed_holders(old_holders, new_holders);
    apply_limit(page->invocation, rows, DEFAULT_TOP_ROWS);
    report_table(page->report, "From the first snapshot to the last", CHANGE_COLUMNS, rows);
    return NULL;
}
