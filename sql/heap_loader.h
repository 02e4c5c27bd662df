/* What heap_loader.c shares with heap_excerpt.c: reading a stored heap's rows into its graph. */
#pragma once

#include "sql/heap_tables.h"

struct loader {
    struct heap *heap;
    int64_t expected_count;
    object_id next_source;     /* the first object whose references are still to come */
    GHashTable *stack_numbers; /* a stack's id → its number in the heap */
};

typedef struct error *row_loader(struct loader *loader, sqlite3_stmt *row);

struct error *load_rows(struct database *database, const char *sql, struct values values,
                        struct loader *loader, row_loader *load);

#define STORED_OBJECT_COLUMNS "address, type_id, size, external_size, is_young, reachable"

/* Loads the snapshot's types and the objects that a query for STORED_OBJECT_COLUMNS yields by
 * address. */
struct error *load_objects(struct database *database, const char *sql, struct values snapshot,
                           struct loader *loader);

/* Loads the references that a query for src, dst, label and exact yields by src. */
struct error *load_refs(struct database *database, const char *sql, struct values snapshot,
                        struct loader *loader);

/* The number of objects in the snapshot, garbage included. */
struct error *count_objects(struct database *database, struct values snapshot, int64_t *count);

struct error *table_is_damaged(const char *table) RETURNS_NONNULL;

static inline uint64_t number_at(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}
