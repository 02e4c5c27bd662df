/* The page's list of processes, with the totals and the counters of each. */
#include "inspector/exports/page.h"
#include "sql/embedded.h"

static void format_role(GString *out, const json_t *row, const char *key)
{
    if (row_integer(row, "is_replaced")) {
        g_string_append(out, "before exec");
        return;
    }
    g_string_append(out, row_integer(row, "is_parent") ? "parent" : "");
    if (row_has(row, key))
        g_string_append_printf(out, "%schild of %ld", row_integer(row, "is_parent") ? ", " : "",
                               row_integer(row, key));
}

/* "4121 (parent)". The caller frees the text. */
static char *process_title(const json_t *process)
{
    g_autofree char *role = formatted(format_role, process, "recorded_parent");
    return g_strdup_printf(*role ? "%ld (%s)" : "%ld%s", row_integer(process, "pid"), role);
}

struct error *page_list_processes(struct page *page)
{
    TRY(rows_query(page->source->database, sql_page_processes,
                   VALUES(value_integer(MAX_LISTED_PROCESSES)), &page->processes));
    page->listed_slots = g_hash_table_new(NULL, NULL);
    json_t *slots = json_array();
    for (size_t i = 0; i < json_array_size(page->processes); i++) {
        const json_t *process = json_array_get(page->processes, i);
        g_hash_table_insert(page->listed_slots, GSIZE_TO_POINTER(row_integer(process, "id")),
                            GSIZE_TO_POINTER(i + 1));
        g_autofree char *title = process_title(process);
        json_array_append_new(slots, json_pack("{ss sI sb}", "title", title, "pid",
                                               (json_int_t)row_integer(process, "pid"), "isParent",
                                               row_integer(process, "is_parent") != 0));
    }
    int64_t others = row_integer(page->source->overview, "processes") - MAX_LISTED_PROCESSES;
    if (others > 0 || json_array_size(slots) == 0)
        json_array_append_new(slots,
                              json_pack("{so}", "title", json_sprintf("the other %ld", others)));
    page->slot_count = json_array_size(slots);
    json_object_set_new(page->data, "slots", slots);
    return NULL;
}

uint32_t page_slot_of(const struct page *page, int64_t process_id)
{
    void *found = g_hash_table_lookup(page->listed_slots, GSIZE_TO_POINTER(process_id));
    return (GPOINTER_TO_UINT(found) ?: page->slot_count) - 1;
}

struct error *page_add_processes(const struct page *page)
{
    static const struct column COLUMNS[] = {
        {"pid", "pid", format_plain, COLUMN_RIGHT},
        {"role", "recorded_parent", format_role},
        {"pause time", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE | COLUMN_OPTIONAL},
        {"longest", "max_pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE | COLUMN_OPTIONAL},
        {"collections", "collections", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"allocated", "bytes", format_marked_size, COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"peak resident", "peak_resident_size", format_size, COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"recorded until", "ended_at", format_clock, COLUMN_OPTIONAL},
        {"command", "command", format_command},
        {0},
    };
    report_table(page->report, NULL, COLUMNS, page->processes);
    int64_t count = row_integer(page->source->overview, "processes");
    if (count > MAX_LISTED_PROCESSES)
        report_note(page->report,
                    "Of the %ld processes, the page lists the first and the %d that paused most. "
                    "The others count in the pauses, stacks and sites, but have no memory lines or "
                    "counters here.",
                    count, MAX_LISTED_PROCESSES - 1);
    return NULL;
}

static struct error *add_counters_of(const struct page *page, size_t slot)
{
    struct database *database = page->source->database;
    const json_t *process = json_array_get(page->processes, slot);
    TRY(statement_run_script(database, sql_page_forget_processes));
    TRY(statement_run(database, sql_page_choose_process,
                      VALUES(value_integer(row_integer(process, "id")))));
    TRY(scope_choose_snapshots(database, "counters"));
    g_autofree char *title = process_title(process);
    g_string_append_printf(page->body,
                           "<details data-slot=\"%zu\"%s><summary>Process %s</summary>\n", slot,
                           page->slot_count == 1 ? " open" : "", title);
    g_autoptr(json_t) in_progress = NULL;
    TRY(query_in_progress(page->source, &in_progress));
    show_in_progress(page->report, in_progress);
    TRY(show_processes(page->source, page->report));
    g_string_append(page->body, "</details>\n");
    return NULL;
}

struct error *page_add_counters(const struct page *page)
{
    for (size_t slot = 0; slot < json_array_size(page->processes); slot++)
        TRY(add_counters_of(page, slot));
    return NULL;
}
