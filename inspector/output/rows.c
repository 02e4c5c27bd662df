#include "inspector/output/rows.h"

#include "sql/embedded.h"

#include <math.h>

json_t *json_from_text(const char *bytes)
{
    json_t *string = json_string(bytes);
    if (string)
        return string;
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string(valid);
}

static json_t *blob_as_hex(sqlite3_stmt *statement, int column)
{
    const unsigned char *bytes = sqlite3_column_blob(statement, column);
    g_autoptr(GString) hex = g_string_new(NULL);
    for (int i = 0; i < sqlite3_column_bytes(statement, column); i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return json_string(hex->str);
}

static json_t *column_value(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: {
        double real = sqlite3_column_double(statement, column);
        return isfinite(real) ? json_real(real) : json_null();
    }
    case SQLITE_TEXT:
        return json_from_text((const char *)sqlite3_column_text(statement, column));
    case SQLITE_BLOB:
        return blob_as_hex(statement, column);
    default:
        return json_null();
    }
}

GStrv rows_column_names(sqlite3_stmt *statement)
{
    int count = sqlite3_column_count(statement);
    GStrv names = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_utf8_make_valid(sqlite3_column_name(statement, i), -1);
        char *unique = g_strdup(name);
        for (int repeat = 2; g_strv_contains((const char *const *)names, unique); repeat++) {
            g_free(unique);
            unique = g_strdup_printf("%s:%d", name, repeat);
        }
        names[i] = unique;
    }
    return names;
}

struct error *rows_next(struct database *database, sqlite3_stmt *statement, GStrv names,
                        json_t **row)
{
    *row = NULL;
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE ? NULL : database_error(database);
    *row = json_object();
    for (int i = 0; names[i]; i++)
        json_object_set_new_nocheck(*row, names[i], column_value(statement, i));
    return NULL;
}

struct error *rows_query(struct database *database, const char *sql, struct values values,
                         json_t **rows)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(statement_prepare(database, sql, values, &statement));
    g_auto(GStrv) names = rows_column_names(statement);
    g_autoptr(json_t) found = json_array();
    for (;;) {
        json_t *row = NULL;
        TRY(rows_next(database, statement, names, &row));
        if (!row)
            break;
        json_array_append_new(found, row);
    }
    *rows = g_steal_pointer(&found);
    return NULL;
}

struct error *rows_query_one(struct database *database, const char *sql, struct values values,
                             json_t **row)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(statement_prepare(database, sql, values, &statement));
    g_auto(GStrv) names = rows_column_names(statement);
    TRY(rows_next(database, statement, names, row));
    if (*row)
        return NULL;
    *row = json_object();
    for (size_t i = 0; names[i]; i++)
        json_object_set_new(*row, names[i], json_null());
    return NULL;
}

struct error *rows_add_frames(struct database *database, json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_t *frames = NULL;
        TRY(rows_query(database, sql_frames, VALUES(value_integer(row_integer(row, "stack_id"))),
                       &frames));
        json_object_set_new(row, "frames", frames);
    }
    return NULL;
}

const json_t *row_value(const json_t *row, const char *key)
{
    const json_t *value = json_object_get(row, key);
    if (!value)
        g_critical("gcwhy has a bug: a row has no key '%s'.", key);
    return value ?: json_null();
}

bool row_is_inexact(const json_t *row)
{
    return json_object_get(row, "exact") && row_has(row, "exact") && !row_integer(row, "exact");
}

bool rows_any_inexact(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (row_is_inexact(json_array_get(rows, i)))
            return true;
    return false;
}

static int compare_descending(const void *one, const void *other, void *key)
{
    int64_t a = row_integer(*(json_t *const *)one, key);
    int64_t b = row_integer(*(json_t *const *)other, key);
    return (a < b) - (a > b);
}

void rows_sort_descending(GPtrArray *rows, const char *key)
{
    g_ptr_array_sort_with_data(rows, compare_descending, (void *)key);
}
