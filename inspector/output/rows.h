/* Runs queries, and returns their rows as JSON objects keyed by column name. Reports pass these
 * rows to tables and to the JSON output. */
#pragma once

#include "core_reader/base/json.h"
#include "sql/statement.h"

/* A statement's column names. A repeated one gets a suffix, as in "id:2". */
GStrv rows_column_names(sqlite3_stmt *statement);

/* Steps the statement. *row is NULL after the last. */
struct error *rows_next(struct database *database, sqlite3_stmt *statement, GStrv names,
                        json_t **row);

/* All rows of a query, as an array. */
struct error *rows_query(struct database *database, const char *sql, struct values values,
                         json_t **rows);

/* The first row of a query. If there is none, a row in which every column is NULL. */
struct error *rows_query_one(struct database *database, const char *sql, struct values values,
                             json_t **row);

/* Adds a member "frames" to each row, with the frames of the row's stack_id. */
struct error *rows_add_frames(struct database *database, json_t *rows);

/* Asking for a key that the row lacks is a bug. It logs a critical message, which aborts the tests.
 * A value of the wrong type, which a damaged database may hold, reads as 0 or NULL. */
const json_t *row_value(const json_t *row, const char *key);
#define row_has(row, key) (json_typeof(row_value(row, key)) != JSON_NULL)
#define row_integer(row, key) ((int64_t)json_integer_value(row_value(row, key)))
#define row_text(row, key) json_string_value(row_value(row, key))

/* For a key that only some kinds of row have. A missing key reads as 0 or NULL. */
#define row_optional_integer(row, key) ((int64_t)json_integer_value(json_object_get(row, key)))
#define row_optional_text(row, key) json_string_value(json_object_get(row, key))

/* A row is inexact if it has the key `exact`, with the value 0. */
bool row_is_inexact(const json_t *row);
bool rows_any_inexact(const json_t *rows);

/* Sorts rows by an integer, the largest first. Equal rows keep their order. */
void rows_sort_descending(GPtrArray *rows, const char *key);

/* Makes a JSON string from any bytes. Invalid UTF-8 is replaced. */
json_t *json_from_text(const char *bytes);
