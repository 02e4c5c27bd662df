#include "sql/recording_state.h"

#include "sql/statement.h"

#include <fcntl.h>

/* SQLite locks 512 bytes from 1 GiB on, and stores nothing in the page that they are in. */
enum { RECORDING_LOCK_OFFSET = (1 << 30) + 1024 };

static const char *const STATE_NAMES[] = {
    [RECORDING_FINISHED] = "finished",
    [RECORDING_UNFINISHED] = "unfinished",
    [RECORDING_IN_PROGRESS] = "copied", /* only an export stores this state */
};

static const struct flock RECORDING_LOCK = {
    .l_type = F_WRLCK, .l_start = RECORDING_LOCK_OFFSET, .l_len = 1};

/* An open file description lock, since closing any descriptor of the file drops a POSIX lock. A
 * failure needs no handling: SQLite cannot write to a file system without locks either. */
void recording_state_lock(int descriptor)
{
    fcntl(descriptor, F_OFD_SETLK, &RECORDING_LOCK);
}

static bool is_held(int descriptor, struct flock lock)
{
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void recording_state_find_locks(int descriptor, struct file_use *use)
{
    use->has_recording_lock = is_held(descriptor, RECORDING_LOCK);
    use->has_any_lock = is_held(descriptor, (struct flock){.l_type = F_WRLCK});
}

struct error *recording_state_write(struct database *database, enum recording_state state)
{
    TRY(statement_run_script(database,
                             "CREATE TABLE IF NOT EXISTS recording_state (state TEXT NOT NULL)"));
    return statement_run(database, "REPLACE INTO recording_state (rowid, state) VALUES (1, ?)",
                         VALUES(value_text(STATE_NAMES[state])));
}

/* Release 0.1.0 wrote no state. It left WAL mode when it finished, and until then it held only the
 * lock that every SQLite connection holds. */
static struct error *infer_state(struct database *database, const struct file_use *use,
                                 enum recording_state *state)
{
    int64_t recorded = 0;
    if (use->is_in_wal_mode)
        TRY(statement_integer(
            database, "SELECT NOT EXISTS (SELECT 1 FROM processes WHERE source != 'record')",
            NO_VALUES, &recorded));
    if (!recorded)
        *state = RECORDING_FINISHED;
    else
        *state = use->has_any_lock ? RECORDING_IN_PROGRESS : RECORDING_UNFINISHED;
    return NULL;
}

struct error *recording_state_read(struct database *database, const struct file_use *use,
                                   enum recording_state *state)
{
    int64_t has_table = 0;
    TRY(statement_integer(database,
                          "SELECT count(*) FROM sqlite_schema WHERE name = 'recording_state'",
                          NO_VALUES, &has_table));
    if (!has_table)
        return infer_state(database, use, state);

    int64_t is_whole = 0;
    TRY(statement_integer(database, "SELECT state IN (?, ?) FROM recording_state",
                          VALUES(value_text(STATE_NAMES[RECORDING_FINISHED]),
                                 value_text(STATE_NAMES[RECORDING_IN_PROGRESS])),
                          &is_whole));
    if (is_whole)
        *state = RECORDING_FINISHED;
    else
        *state = use->has_recording_lock ? RECORDING_IN_PROGRESS : RECORDING_UNFINISHED;
    return NULL;
}
