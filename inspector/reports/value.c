#include "inspector/reports/value.h"

#include "sql/embedded.h"

#include <inttypes.h>

enum { DEFAULT_DEPTH = 5, DEFAULT_LENGTH = 10, DEFAULT_BUDGET = 300, MAX_BUDGET = 1000000 };
enum { ADDRESS, TYPE, SIZE, LENGTH, CONTENT };
enum { LABEL, TARGET };

struct printer {
    struct database *database;
    struct value snapshot_id;
    struct printed_value *value;
    size_t budget;
    GHashTable *path; /* the objects being printed, to detect cycles */
};

static struct error *print(struct printer *printer, address at, size_t depth);

/* Steps *row to the object that contains an address. */
static struct error *find(const struct printer *printer, address at, sqlite3_stmt **row)
{
    TRY(statement_prepare(printer->database, sql_show_object,
                          VALUES(printer->snapshot_id, value_integer((int64_t)at)), row));
    int result = sqlite3_step(*row);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return database_error(printer->database);
    bool is_inside = result == SQLITE_ROW && at - (address)sqlite3_column_int64(*row, ADDRESS) <
                                                 (uint64_t)sqlite3_column_int64(*row, SIZE);
    return is_inside ? NULL : no_object_at(at);
}

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */

static struct error *print_refs(struct printer *printer, address at, size_t depth)
{
    GString *out = printer->value->text;
    g_autoptr(sqlite3_stmt) ref = NULL;
    TRY(statement_prepare(printer->database, sql_show_references,
                          VALUES(printer->snapshot_id, value_integer((int64_t)at)), &ref));
    size_t count = 0;
    for (int result; (result = sqlite3_step(ref)) != SQLITE_DONE;) {
        if (result != SQLITE_ROW)
            return database_error(printer->database);
        g_string_append(out, count++ ? ", " : " {");
        if (depth >= printer->value->depth || count > printer->value->length ||
            printer->budget == 0) {
            g_string_append_printf(out, "... <%#" PRIx64 ">", at);
            break;
        }
        g_string_append_printf(out, "%s: ", statement_text(ref, LABEL));
        TRY(print(printer, (address)sqlite3_column_int64(ref, TARGET), depth + 1));
    }
    g_string_append(out, count ? "}" : "");
    return NULL;
}

static struct error *print(struct printer *printer, address at, size_t depth)
{
    GString *out = printer->value->text;
    g_autoptr(sqlite3_stmt) row = NULL;
    TRY(find(printer, at, &row));
    printer->budget -= printer->budget > 0;
    if (sqlite3_column_type(row, LENGTH) != SQLITE_NULL) {
        const char *bytes = sqlite3_column_blob(row, CONTENT) ?: "";
        size_t size = MIN((size_t)sqlite3_column_bytes(row, CONTENT),
                          printer->value->length * BYTES_PER_ELEMENT);
        printer->budget -= MIN(printer->budget, size / BYTES_PER_ELEMENT);
        append_quoted(out, bytes, size, (uint64_t)sqlite3_column_int64(row, LENGTH));
        return NULL;
    }
    if (!g_hash_table_add(printer->path, GSIZE_TO_POINTER(at))) {
        g_string_append_printf(out, "<cycle to %#" PRIx64 ">", at);
        return NULL;
    }
    g_string_append_printf(out, "<%s>", statement_text(row, TYPE));
    TRY(print_refs(printer, at, depth));
    g_hash_table_remove(printer->path, GSIZE_TO_POINTER(at));
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

struct error *stored_value_show(struct database *database, int64_t snapshot_id,
                                struct printed_value *value)
{
    g_autoptr(GHashTable) path = g_hash_table_new(NULL, NULL);
    struct printer printer = {database, value_integer(snapshot_id), value, value->budget, path};
    g_autoptr(sqlite3_stmt) row = NULL;
    TRY(find(&printer, value->at, &row));
    value->at = (address)sqlite3_column_int64(row, ADDRESS);
    value->type = intern_text(statement_text(row, TYPE));
    value->size = (uint64_t)sqlite3_column_int64(row, SIZE);
    return print(&printer, value->at, 0);
}

struct printed_value shown_value_within(int64_t depth, int64_t limit, GString *text)
{
    return (struct printed_value){
        .depth = depth ? (size_t)MIN(depth, MAX_SHOWN_DEPTH) : DEFAULT_DEPTH,
        .length = limit < 0 ? DEFAULT_LENGTH : (size_t)MIN(limit ?: MAX_BUDGET, MAX_BUDGET),
        .budget = limit < 0 && !depth ? DEFAULT_BUDGET : MAX_BUDGET,
        .search_limit = SIZE_MAX,
        .text = text,
    };
}
