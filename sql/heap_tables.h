/* Stores a heap's objects, references and roots in a database, and loads them again. */
#pragma once

#include "core_reader/model/heap.h"
#include "sql/statement.h"

/* Writes the tables that snapshot->parts asks for. Call it inside a transaction. */
struct error *heap_tables_write(struct database *database, int64_t snapshot_id,
                                const struct snapshot *snapshot);

/* `rows` are of struct census_row, and `table` has the columns of heap_by_type. */
struct error *heap_tables_write_census(struct database *database, const char *table,
                                       int64_t snapshot_id, const GArray *rows);

/* Adds the start of each reachable string to the latest snapshot, in a transaction of its own. */
struct error *heap_tables_write_strings(struct database *database, struct program *program,
                                        const struct heap *heap);

/* Loads only the graph. The caller must run the analyses again. */
struct error *heap_tables_load(struct database *database, int64_t snapshot_id, bool keeps_labels,
                               struct heap **heap);

struct excerpt {
    address path_to;  /* an address in the object whose path from a root is wanted, or 0 */
    int64_t top_rows; /* how many of the largest retainers are wanted */
};

/* The most objects that an excerpt may have. Looking one up takes as long as loading many. */
static inline int64_t excerpt_limit(int64_t objects)
{
    enum { SMALL_EXCERPT = 10000, OBJECTS_PER_EXCERPTED = 32 };
    return SMALL_EXCERPT + objects / OBJECTS_PER_EXCERPTED;
}

/* Loads only those objects and the sampled ones, with their analyses. The dominators may skip
 * levels, but tell which samples each wanted object retains. An object on the path has its parent,
 * or else NO_OBJECT. Leaves *heap NULL if the snapshot lacks the stored results, or if loading the
 * whole graph is faster. Call it once, after scope_apply. */
struct error *heap_tables_load_excerpt(struct database *database, int64_t snapshot_id,
                                       struct excerpt wanted, struct heap **heap);

/* Adds object_allocations to a loaded heap. Call it after scope_apply. */
struct error *heap_tables_load_allocations(struct database *database, int64_t snapshot_id,
                                           struct heap *heap);

/* Erases from the file all that `export --strings` adds. */
struct error *heap_tables_erase_data(struct database *database);

/* Hides the program's data in the views of holders and frames. Call it after scope_apply. */
struct error *heap_tables_hide_data(struct database *database);
