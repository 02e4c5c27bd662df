#include "sql/batch.h"

enum { ROWS = 128 };

struct batch {
    struct database *database;
    const char *table;
    size_t columns;
    GArray *values;
    const char *whole_sql; /* for ROWS rows */
};

struct batch *batch_create(struct database *database, const char *table)
{
    struct batch batch = {database, table,
                          .values = g_array_new(false, false, sizeof(struct value))};
    return g_memdup2(&batch, sizeof batch);
}

void batch_destroy(struct batch *batch)
{
    g_array_unref(batch->values);
    g_free(batch);
}

/* The SQL is interned, because the statement cache uses its address as the key. */
static const char *sql_for(const struct batch *batch, size_t rows)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "REPLACE INTO %s VALUES (?", batch->table);
    for (size_t i = 1; i < rows * batch->columns; i++)
        g_string_append(sql, i % batch->columns ? ", ?" : "), (?");
    return intern_bytes(g_string_append_c(sql, ')')->str);
}

static struct error *insert_all(struct batch *batch, const char *sql, size_t rows_at_once)
{
    const struct value *values = (const void *)batch->values->data;
    size_t count = rows_at_once * batch->columns;
    for (size_t first = 0; first < batch->values->len; first += count)
        TRY(statement_run(batch->database, sql, (struct values){values + first, count}));
    g_array_set_size(batch->values, 0);
    return NULL;
}

struct error *batch_add(struct batch *batch, struct values row)
{
    batch->columns = row.count;
    g_array_append_vals(batch->values, row.items, (guint)row.count);
    if (batch->values->len < ROWS * row.count)
        return NULL;
    batch->whole_sql = batch->whole_sql ?: sql_for(batch, ROWS);
    return insert_all(batch, batch->whole_sql, ROWS);
}

struct error *batch_finish(struct batch *batch)
{
    return batch->values->len ? insert_all(batch, sql_for(batch, 1), 1) : NULL;
}
