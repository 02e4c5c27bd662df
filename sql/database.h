/* A gcwhy database, in a file or in memory: creating one, filling it and opening one again. */
#pragma once

#include "core_reader/model/history.h"

#include <sqlite3.h>

struct database;

/* A history's ids count within its process. The bits above them tell the processes apart. */
enum { LOCAL_ID_BITS = 40 };

enum database_format {
    FORMAT_OTHER,
    FORMAT_SQLITE, /* of another application */
    FORMAT_GCWHY,
};

enum recording_state {
    RECORDING_FINISHED,   /* or the database holds no recording */
    RECORDING_UNFINISHED, /* and nothing is writing it any more */
    RECORDING_IN_PROGRESS,
};

/* Tells from a file's first bytes. Fails for what is not a readable, regular file. */
struct error *database_identify(const char *path, enum database_format *format);

/* In memory, and in a nameless file if it grows large. */
struct error *database_create_temporary(struct database **database);

/* Creates a file of mode 0600, which must not exist. Others can query it while it is written, and
 * it opens with all that was committed if the writer is killed. *lock is a descriptor that shows
 * readers a recording in progress; close it after the database is destroyed. */
struct error *database_create(const char *path, struct database **database, int *lock);

/* Begins a transaction with the write lock, which statement_end_transaction ends. If another
 * connection keeps that lock for `wait_ms`, *has_lock is false and nothing has begun. */
struct error *database_begin_write(struct database *database, int wait_ms, bool *has_lock);

/* A connection cannot cross a fork. So a created database is set down with its journal in place,
 * and one process at a time picks it up. */
void database_set_down(struct database *database);
struct error *database_pick_up(const char *path, struct database **database);

/* Opens an empty file, or a copy of a database, to fill it as fast as can be. After a failure the
 * file is of no use. Messages call it `name`. */
struct error *database_open_draft(const char *path, const char *name, struct database **database);

/* Opens a file for reading, and refuses one that is not gcwhy's or is from a later release. */
struct error *database_open(const char *path, struct database **database);

/* As of database_open. */
enum recording_state database_recording_state(const struct database *database);

/* Leaves a created database as one file, with no journal beside it. */
void database_destroy(struct database *database);
DEFINE_CLEANUP(database)

/* Copies a database, with the state of its recording, into a file that exists and is empty. */
struct error *database_copy(struct database *database, const char *path);

/* Copies a database into a new one in memory. */
struct error *database_clone(struct database *database, struct database **clone);

sqlite3 *database_connection(struct database *database);

/* Why the last call on the connection failed. */
struct error *database_error(struct database *database) RETURNS_NONNULL;

/* The statement stays the database's. `sql` must be static: its address is the key. */
struct error *database_cached_statement(struct database *database, const char *sql,
                                        sqlite3_stmt **statement);

struct memory_sample {
    int64_t taken_at, resident_size;
};

/* Each of these is one transaction, or a part of the one that is open. */
struct error *database_add_process(struct database *database, const struct process *process,
                                   int64_t *process_id);
struct error *database_add_history(struct database *database, int64_t process_id,
                                   const struct history *history);
struct error *database_add_memory_samples(struct database *database, int64_t process_id,
                                          GArray *samples);
struct error *database_add_snapshot(struct database *database, int64_t process_id,
                                    const struct snapshot *snapshot);

/* The row that a process has from an earlier snapshot, or 0. `history` may be NULL. */
struct error *database_find_process(struct database *database, const struct process *process,
                                    const struct history *history, int64_t *process_id);

/* Says where a process was read from, if not by `record`: "core", "process" or "debugger". */
struct error *database_set_source(struct database *database, int64_t process_id,
                                  const char *source);
