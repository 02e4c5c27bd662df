/* The typed rows that commands yield: JSON objects, keyed by a query's column names. */
#pragma once

#include "sql/statement.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A statement's column names. A repeated one gets a suffix, as in "id:2". */
GStrv rows_column_names(sqlite3_stmt *statement);

/* Steps the statement. *row is NULL after the last. */
struct error *rows_next(struct database *database, sqlite3_stmt *statement, GStrv names,
                        json_t **row);

/* All rows of a query, as an array. */
struct error *rows_query(struct database *database, const char *sql, struct values values,
                         json_t **rows);

/* The first row of a query, or an empty object. */
struct error *rows_query_one(struct database *database, const char *sql, struct values values,
                             json_t **row);

/* Gives each row a member "frames": those of the stack that its stack_id names. */
struct error *rows_add_frames(struct database *database, json_t *rows);

/* Whether any row has this integer under the key. */
bool rows_contain(const json_t *rows, const char *key, int64_t integer);

/* A foreign database may hold any type anywhere. What is not of the type asked for counts as
 * missing: 0 for an integer, and NULL for text. */
bool row_has(const json_t *row, const char *key);
int64_t row_integer(const json_t *row, const char *key);
const char *row_text(const json_t *row, const char *key);

/* A JSON string from any bytes, with what is not UTF-8 replaced. */
json_t *json_from_text(const char *bytes);
