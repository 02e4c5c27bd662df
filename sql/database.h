/* A gcwhy database, in a file or in memory: creating one, filling it and opening one again. */
#pragma once

#include "core_reader/history.h"

#include <sqlite3.h>

struct database;

struct error *database_create_in_memory(struct database **database);

/* Creates a file of mode 0600, which must not exist. Others can query it while it is written, and
 * it opens with all that was committed if the writer is killed. */
struct error *database_create(const char *path, struct database **database);

/* Opens a file for reading, and refuses one that is not gcwhy's or is from a later release. */
struct error *database_open(const char *path, struct database **database);

/* Leaves a created database as one file, with no journal beside it. */
void database_destroy(struct database *database);
DEFINE_CLEANUP(database)

sqlite3 *database_connection(struct database *database);

/* Each of these is one transaction. */
struct error *database_add_process(struct database *database, const struct process *process,
                                   int64_t *process_id);
struct error *database_add_history(struct database *database, int64_t process_id,
                                   const struct history *history);
struct error *database_add_snapshot(struct database *database, int64_t process_id,
                                    const struct snapshot *snapshot);
