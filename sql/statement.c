#include "sql/statement.h"

static int bind_value(sqlite3_stmt *statement, int index, const struct value *value)
{
    switch (value->type) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case VALUE_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    case VALUE_BYTES:
        return sqlite3_bind_blob(statement, index, value->text, (int)value->integer, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static struct error *bind_values(struct database *database, sqlite3_stmt *statement,
                                 struct values values)
{
    size_t count = (size_t)sqlite3_bind_parameter_count(statement);
    for (size_t i = 0; i < values.count && i < count; i++)
        if (bind_value(statement, (int)i + 1, &values.items[i]) != SQLITE_OK)
            return database_error(database);
    return NULL;
}

struct error *statement_prepare(struct database *database, const char *sql, struct values values,
                                sqlite3_stmt **statement)
{
    if (sqlite3_prepare_v2(database_connection(database), sql, -1, statement, NULL) != SQLITE_OK)
        return database_error(database);
    return bind_values(database, *statement, values);
}

struct error *statement_run(struct database *database, const char *sql, struct values values)
{
    sqlite3_stmt *statement = NULL;
    TRY(database_cached_statement(database, sql, &statement));

    TRY(bind_values(database, statement, values));
    struct error *error = sqlite3_step(statement) == SQLITE_DONE ? NULL : database_error(database);
    sqlite3_reset(statement);
    return error;
}

static struct error *step_for_integer(struct database *database, sqlite3_stmt *statement,
                                      int64_t *integer)
{
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        return database_error(database);
    *integer = result == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    return NULL;
}

struct error *statement_integer(struct database *database, const char *sql, struct values values,
                                int64_t *integer)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(statement_prepare(database, sql, values, &statement));
    return step_for_integer(database, statement, integer);
}

struct error *statement_cached_integer(struct database *database, const char *sql,
                                       struct values values, int64_t *integer)
{
    sqlite3_stmt *statement = NULL;
    TRY(database_cached_statement(database, sql, &statement));
    TRY(bind_values(database, statement, values));
    struct error *error = step_for_integer(database, statement, integer);
    sqlite3_reset(statement);
    return error;
}

struct error *statement_run_script(struct database *database, const char *sql)
{
    if (sqlite3_exec(database_connection(database), sql, NULL, NULL, NULL) != SQLITE_OK)
        return database_error(database);
    return NULL;
}

char *statement_nest(const char *outer, const char *inner)
{
    GString *sql = g_string_new(outer);
    g_string_replace(sql, "$inner", inner, 1);
    return g_string_free(sql, false);
}

struct error *statement_begin_transaction(struct database *database)
{
    return statement_run(database, "BEGIN", NO_VALUES);
}

struct error *statement_end_transaction(struct database *database, struct error *error)
{
    if (!error)
        error = statement_run(database, "COMMIT", NO_VALUES);
    /* After some errors SQLite has rolled back already, and ROLLBACK fails. */
    if (error)
        error_ignore(statement_run(database, "ROLLBACK", NO_VALUES));
    return error;
}
