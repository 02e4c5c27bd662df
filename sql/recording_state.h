/* Tells whether the recording in a database ran to its end. `record` marks its database as
 * unfinished at the start and as finished at the end, and holds a lock on the file in between. */
#pragma once

#include "sql/database.h"

/* What a database's file shows before SQLite opens it. */
struct file_use {
    bool is_in_wal_mode;
    bool has_recording_lock;
    bool has_any_lock; /* by any process, which may only be reading */
};

/* Takes the lock of `record`. It lasts until this descriptor and its forked copies are closed. */
void recording_state_lock(int descriptor);

/* Sets has_recording_lock and has_any_lock. */
void recording_state_find_locks(int descriptor, struct file_use *use);

/* The table is created if the database lacks it. */
struct error *recording_state_write(struct database *database, enum recording_state state);

struct error *recording_state_read(struct database *database, const struct file_use *use,
                                   enum recording_state *state);
