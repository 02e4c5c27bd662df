#include "sql/batch.h"

enum { ROWS = 64 };

struct batch {
    struct database *database;
    const char *table;
    size_t columns;
    GArray *values;
    sqlite3_stmt *whole; /* for ROWS rows */
};

struct batch *batch_create(struct database *database, const char *table)
{
    struct batch batch = {database, table,
                          .values = g_array_new(false, false, sizeof(struct value))};
    return g_memdup2(&batch, sizeof batch);
}

void batch_destroy(struct batch *batch)
{
    sqlite3_finalize(batch->whole);
    g_array_unref(batch->values);
    g_free(batch);
}

/* Inserts the rows that are waiting, and prepares a statement for that many if there is none. */
static struct error *insert(struct batch *batch, sqlite3_stmt **statement)
{
    if (!*statement) {
        g_autoptr(GString) sql = g_string_new(NULL);
        g_string_printf(sql, "REPLACE INTO %s VALUES (?", batch->table);
        for (size_t i = 1; i < batch->values->len; i++)
            g_string_append(sql, i % batch->columns ? ", ?" : "), (?");
        TRY(statement_prepare(batch->database, g_string_append_c(sql, ')')->str, NO_VALUES,
                              statement));
    }
    struct error *error =
        statement_run_prepared(batch->database, *statement,
                               (struct values){(void *)batch->values->data, batch->values->len});
    g_array_set_size(batch->values, 0);
    return error;
}

struct error *batch_add(struct batch *batch, struct values row)
{
    batch->columns = row.count;
    g_array_append_vals(batch->values, row.items, (guint)row.count);
    return batch->values->len == ROWS * row.count ? insert(batch, &batch->whole) : NULL;
}

struct error *batch_finish(struct batch *batch)
{
    g_autoptr(sqlite3_stmt) rest = NULL;
    return batch->values->len ? insert(batch, &rest) : NULL;
}
