/* Creates, fills and opens gcwhy's SQLite databases, whose tables are in schema.sql. Every report
 * is a query on such a database. */
#pragma once

#include "core_reader/model/history.h"

#include <sqlite3.h>

struct database;

/* The ids in a history are unique only within its process. In the database, the bits above these
 * hold the process's id minus 1. */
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

/* Reads the file's header. Fails unless the path is a readable, regular file. */
struct error *database_identify(const char *path, enum database_format *format);

/* The database is in memory, and spills to an unnamed file if it grows large. */
struct error *database_create_temporary(struct database **database);

/* Creates a new file of mode 0600 for a recording. Other processes can query the database
 * meanwhile, and committed data survives if the writer is killed. *lock is a descriptor that tells
 * readers that the recording is in progress; close it after database_destroy. */
struct error *database_create(const char *path, struct database **database, int *lock);

/* Begins a transaction with the write lock, which statement_end_transaction ends. If another
 * connection keeps that lock for `wait_ms`, *has_lock is false and nothing has begun. */
struct error *database_begin_write(struct database *database, int wait_ms, bool *has_lock);

/* An SQLite connection must not cross a fork. These functions close a recording's database with its
 * -wal file in place, and reopen it in one process at a time. */
void database_close_for_fork(struct database *database);
struct error *database_reopen(const char *path, struct database **database);

/* Opens an empty file, or a copy of a database, for fast writing without a journal. After a failure
 * the file is useless. Error messages call the file `name`. */
struct error *database_open_bulk(const char *path, const char *name, struct database **database);

/* Opens a file for reading, and refuses one that is not gcwhy's or is from a later release. */
struct error *database_open(const char *path, struct database **database);

/* The state at the time of database_open. */
enum recording_state database_recording_state(const struct database *database);

/* Also merges the -wal file of a recording into the main file. */
void database_destroy(struct database *database);
DEFINE_CLEANUP(database)

/* Copies a database, with the state of its recording, into a file that exists and is empty. */
struct error *database_copy(struct database *database, const char *path);

/* Copies a database into a new one in memory. */
struct error *database_clone(struct database *database, struct database **clone);

sqlite3 *database_connection(struct database *database);

/* Describes the last failure on the connection. */
struct error *database_error(struct database *database) RETURNS_NONNULL;

/* The database owns the statement. `sql` must be static, since its address is the cache's key. */
struct error *database_cached_statement(struct database *database, const char *sql,
                                        sqlite3_stmt **statement);

struct memory_sample {
    int64_t taken_at, resident_size;
    int64_t cpu_ns; /* since the history began, or -1 */
};

/* Each function joins the open transaction, or else runs a transaction of its own. */
struct error *database_add_process(struct database *database, const struct process *process,
                                   int64_t *process_id);
struct error *database_add_history(struct database *database, int64_t process_id,
                                   const struct history *history);
struct error *database_add_memory_samples(struct database *database, int64_t process_id,
                                          GArray *samples);
struct error *database_add_snapshot(struct database *database, int64_t process_id,
                                    const struct snapshot *snapshot);

/* Finds the id that an earlier snapshot gave the process, or 0. `history` may be NULL. */
struct error *database_find_process(struct database *database, const struct process *process,
                                    const struct history *history, int64_t *process_id);

/* Says where a process was read from, if not by `record`: "core", "process" or "debugger". */
struct error *database_set_source(struct database *database, int64_t process_id,
                                  const char *source);
struct error *database_set_command(struct database *database, int64_t process_id,
                                   const char *command);

/* Stores a warning, unless the process has the same warning already. */
struct error *database_add_warning(struct database *database, int64_t process_id,
                                   const char *message);

/* Updates a warning about the whole recording, which is stored under the first process. */
struct error *database_replace_warning(struct database *database, const char *earlier,
                                       const char *message);
