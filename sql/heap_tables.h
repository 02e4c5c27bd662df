/* A heap's graph as rows, and back. */
#pragma once

#include "core_reader/model/heap.h"
#include "sql/statement.h"

/* As much of an analysed heap as the snapshot's parts ask for. Call it inside a transaction. */
struct error *heap_tables_write(struct database *database, int64_t snapshot_id,
                                const struct snapshot *snapshot);

/* `rows` are of struct census_row, and `table` has the columns of heap_by_type. */
struct error *heap_tables_write_census(struct database *database, const char *table,
                                       int64_t snapshot_id, const GArray *rows);

/* The start of each reachable string, for the latest snapshot. This is a transaction of its own. */
struct error *heap_tables_write_strings(struct database *database, struct program *program,
                                        const struct heap *heap);

/* The graph alone: the analyses must run again. */
struct error *heap_tables_load(struct database *database, int64_t snapshot_id, bool keeps_labels,
                               struct heap **heap);

/* Erases from the file all that `export --strings` adds. */
struct error *heap_tables_forget_strings(struct database *database);

/* Leaves the program's data out of the view `holders` of a narrowed database. */
struct error *heap_tables_hide_data(struct database *database);
