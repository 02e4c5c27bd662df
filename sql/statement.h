/* Runs SQL statements on a database, with their parameters bound to typed values. */
#pragma once

#include "sql/database.h"

struct value {
    enum { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT, VALUE_BYTES } type;
    union {
        int64_t integer;
        double real;
    };
    const char *text; /* borrowed while the statement runs */
};

#define NULL_VALUE ((struct value){.type = VALUE_NULL})

static inline struct value value_integer(int64_t integer)
{
    return (struct value){.type = VALUE_INTEGER, .integer = integer};
}

static inline struct value value_real(double real)
{
    return (struct value){.type = VALUE_REAL, .real = real};
}

static inline struct value value_text(const char *text)
{
    return (struct value){.type = text ? VALUE_TEXT : VALUE_NULL, .text = text};
}

static inline struct value value_bytes(const GString *bytes)
{
    return (struct value){.type = VALUE_BYTES, .integer = (int64_t)bytes->len, .text = bytes->str};
}

/* A negative figure means "not measured", and becomes NULL. */
static inline struct value value_measured(int64_t figure)
{
    return figure < 0 ? NULL_VALUE : value_integer(figure);
}

/* An id, line or time of 0 or less means "unknown", and becomes NULL. */
static inline struct value value_known(int64_t number)
{
    return number <= 0 ? NULL_VALUE : value_integer(number);
}

/* The values of ?1, ?2 and so on. Surplus values are ignored. */
struct values {
    const struct value *items;
    size_t count;
};

#define VALUES(...)                                                                                \
    ((struct values){(struct value[]){__VA_ARGS__}, G_N_ELEMENTS(((struct value[]){__VA_ARGS__}))})
#define NO_VALUES ((struct values){0})

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

struct error *statement_prepare(struct database *database, const char *sql, struct values values,
                                sqlite3_stmt **statement);

/* Runs one statement that yields no rows. `sql` must be static: its address is the cache's key. */
struct error *statement_run(struct database *database, const char *sql, struct values values);

struct error *statement_begin_transaction(struct database *database);

/* Commits if `error` is NULL. Otherwise rolls back, and returns the error. */
struct error *statement_end_transaction(struct database *database, struct error *error);

/* The first column of the first row: 0 when that is NULL or there is none. */
struct error *statement_integer(struct database *database, const char *sql, struct values values,
                                int64_t *integer);

/* The same for a query that runs often. It is prepared once, as in statement_run. */
struct error *statement_cached_integer(struct database *database, const char *sql,
                                       struct values values, int64_t *integer);

/* Runs any number of statements without parameters. */
struct error *statement_run_script(struct database *database, const char *sql);

/* Replaces `$inner` in the query `outer` with other SQL. The caller frees the result. */
char *statement_nest(const char *outer, const char *inner);

/* The text in a column of the current row, and "" for NULL. */
static inline const char *statement_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column) ?: "";
}

/* The same for an argument of an SQL function. */
static inline const char *argument_text(sqlite3_value *argument)
{
    return (const char *)sqlite3_value_text(argument) ?: "";
}
