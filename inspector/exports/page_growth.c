/* The page's section on growth: the snapshots of one process, and the holders that changed most. */
#include "core_reader/model/redaction.h"
#include "inspector/exports/page.h"
#include "inspector/reports/changed_rows.h"
#include "inspector/reports/heap.h"
#include "inspector/reports/memory.h"
#include "inspector/reports/renamed_holders.h"
#include "sql/embedded.h"

enum { SHOWN_SNAPSHOTS = 20 };

static const struct column SNAPSHOT_COLUMNS[] = {
    {"time", "taken_at", format_clock},
    {"snapshot", "id", format_plain, COLUMN_RIGHT},
    {"reachable", "size", format_marked_size, COLUMN_RIGHT},
    {"resident", "resident_size", format_size, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"", "size", .flags = COLUMN_BAR},
    {0},
};

static void format_marked_change(GString *out, const json_t *row, const char *key)
{
    g_string_append(out, row_integer(row, "is_estimate") ? ESTIMATE_MARK : "");
    format_size_change(out, row, key);
}

static const struct column CHANGE_COLUMNS[] = {
    {"change", "size_change", format_marked_change, COLUMN_RIGHT},
    {"first", "old_size", format_marked_size, COLUMN_RIGHT},
    {"last", "new_size", format_marked_size, COLUMN_RIGHT},
    {"holder", "name", format_plain},
    {0},
};

/* Makes a snapshot the chosen one, and reads its holders and the parts of its memory. */
static struct error *read_snapshot(const struct page *page, const json_t *snapshot,
                                   json_t **holders, json_t **memory)
{
    struct database *database = page->source->database;
    TRY(statement_run(database, sql_page_choose_snapshot,
                      VALUES(value_integer(row_integer(snapshot, "id")))));
    /* What an incomplete snapshot lacks would look like a change. */
    TRY(warn_of_snapshot(page->source, page->report, "heap"));
    g_autofree char *sql = statement_nest(sql_page_growth, sql_diff_holders);
    TRY(rows_query(database, sql, NO_VALUES, holders));
    return rows_query_one(database, sql_heap_memory, NO_VALUES, memory);
}

/* Maps each name by which holders are matched to the holder with that name, or to null if several
 * that retain something have it. */
static json_t *holders_by_name(const json_t *holders)
{
    json_t *by_name = json_object();
    for (size_t i = 0; i < json_array_size(holders); i++) {
        json_t *holder = json_array_get(holders, i);
        const char *name = row_text(holder, "name") ?: "";
        if (row_integer(holder, "size"))
            json_object_set(by_name, name, json_object_get(by_name, name) ? json_null() : holder);
    }
    return by_name;
}

/* A change that belongs to one holder gets the name that the page's other sections have for it. */
static void rename_changes(json_t *changes, const json_t *old_holders, const json_t *new_holders)
{
    g_autoptr(json_t) by_name = holders_by_name(old_holders);
    json_object_update_new(by_name, holders_by_name(new_holders));
    for (size_t i = 0; i < json_array_size(changes); i++) {
        json_t *change = json_array_get(changes, i);
        const json_t *holder = json_object_get(by_name, row_text(change, "name"));
        g_autofree char *name = json_is_object(holder)
                                    ? formatted(format_holder, holder, "shown_name")
                                    : g_strdup(holder_without_data(row_text(change, "name")));
        json_object_set_new(change, "name", json_from_text(name));
    }
}

static void add_changes(const struct page *page, json_t *old_holders, json_t *new_holders)
{
    static const char *const FIGURES[] = {"size", "count", "certain_size", "estimates", NULL};
    holders_align_names(old_holders, new_holders);
    g_autoptr(json_t) changes = changed_rows(FIGURES, old_holders, new_holders);
    apply_limit(page->invocation, changes, DEFAULT_TOP_ROWS);
    rename_changes(changes, old_holders, new_holders);
    for (size_t i = 0; i < json_array_size(changes); i++) {
        json_t *row = json_array_get(changes, i);
        bool is_estimate = row_integer(row, "old_estimates") || row_integer(row, "new_estimates");
        json_object_set_new(row, "is_estimate", json_integer(is_estimate));
    }
    report_table(page->report, "From the first snapshot to the last", CHANGE_COLUMNS, changes);
}

static void add_snapshots(struct report *report, json_t *snapshots, bool are_estimates)
{
    size_t count = json_array_size(snapshots);
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json_array_get(snapshots, i), "is_estimate",
                            json_integer(are_estimates));
    report_table(report, NULL, SNAPSHOT_COLUMNS, snapshots);
    if (are_estimates)
        note_estimates(report);
    int64_t heaps = row_integer(json_array_get(snapshots, 0), "heaps");
    if ((size_t)heaps > count)
        report_note(report, "These are %zu of the %ld snapshots, evenly spaced.", count, heaps);
}

struct error *page_add_growth(const struct page *page)
{
    g_autoptr(json_t) snapshots = NULL;
    TRY(rows_query(page->source->database, sql_page_snapshots,
                   VALUES(value_integer(SHOWN_SNAPSHOTS)), &snapshots));
    const json_t *first = json_array_get(snapshots, 0);
    if (!first)
        return NULL;
    g_autoptr(json_t) old_holders = NULL;
    g_autoptr(json_t) old_memory = NULL;
    g_autoptr(json_t) new_holders = NULL;
    g_autoptr(json_t) new_memory = NULL;
    TRY(read_snapshot(page, first, &old_holders, &old_memory));
    TRY(read_snapshot(page, page->source->chosen_snapshot, &new_holders, &new_memory));
    add_snapshots(page->report, snapshots,
                  row_integer(old_memory, "estimated_size") > 0 ||
                      row_integer(new_memory, "estimated_size") > 0);
    show_grown_part(page->report, old_memory, new_memory);
    add_changes(page, old_holders, new_holders);
    return NULL;
}
