/* Writes what the drain has read to the database, in one transaction for all that is due. */
#include "inspector/process/database_file.h"
#include "inspector/process/drain_state.h"
#include "inspector/process/warnings.h"
#include "sql/recording_state.h"
#include "sql/statement.h"
#include "sql/trim.h"

#include <unistd.h>

enum {
    LEAST_WRITE_INTERVAL_US = 100 * US_PER_MS,
    MAX_WAITING_PROCESSES = 16,
    PATIENCE_US = 2000 * US_PER_MS,
};

static struct error *keep_within_size(struct drain *drain)
{
    bool fits = true;
    if (drain->options.max_size)
        TRY(trim_to(drain->database, drain->options.max_size, drain->size_of_snapshots, &fits));
    if (!fits)
        warnings_add(drain->warnings,
                     error_advise(error_new("the totals alone take more room than --max-size, so "
                                            "no individual event was kept."),
                                  "Give a larger size."));
    return NULL;
}

static struct error *create_database(struct drain *drain)
{
    TRY(database_file_check(drain->path));
    TRY(database_file_set_aside(drain->path, &drain->deletion_note));
    return database_create(drain->path, &drain->database, &drain->recording_lock);
}

static struct error *write_processes(struct drain *drain)
{
    for (size_t i = 0; i < drain->processes->len;) {
        struct recorded *process = process_at(drain, i);
        TRY(recorded_write(process, drain->database));
        if (process->is_over && !process->capture)
            g_ptr_array_remove_index(drain->processes, i);
        else
            i++;
    }
    TRY(losses_write(drain));
    TRY(keep_within_size(drain));
    return drain->is_finished ? recording_state_write(drain->database, RECORDING_FINISHED) : NULL;
}

/* A build starts and ends processes by the hundred, and these share a commit. A snapshot waits for
 * nothing, and neither do many processes, which hold descriptors. */
static bool has_anything_due(const struct drain *drain)
{
    bool may_wait = g_get_monotonic_time() < drain->next_write &&
                    drain->processes->len < MAX_WAITING_PROCESSES && !heaps_find_capture(drain);
    for (size_t i = 0; i < drain->processes->len && !may_wait; i++) {
        if (recorded_is_due(process_at(drain, i)))
            return true;
    }
    return drain->is_finished || drain->is_locked_out || losses_are_due(drain);
}

/* While another program has the write lock, what was read stays in memory. This never waits for
 * the lock, since the rings must be drained meanwhile. */
static struct error *write_all(struct drain *drain)
{
    if (drain->job)
        TRY(heaps_end_job(drain));
    if (drain->job || (drain->processes->len == 0 && !drain->is_finished) ||
        !has_anything_due(drain))
        return NULL;
    if (!drain->database)
        TRY(create_database(drain));
    drain->has_database = true;
    bool has_lock = false;
    TRY(database_begin_write(drain->database, 0, &has_lock));
    drain->is_locked_out = !has_lock;
    if (!has_lock) {
        backlog_limit(drain);
        return NULL;
    }
    TRY(statement_end_transaction(drain->database, write_processes(drain)));
    drain->next_write = g_get_monotonic_time() + LEAST_WRITE_INTERVAL_US;
    return heaps_find_capture(drain) ? heaps_start_job(drain, heaps_find_capture(drain)) : NULL;
}

/* This warning matters most, so it goes first, even if the list is full. */
static void give_up(struct drain *drain, struct error *error)
{
    drain->has_failed = true;
    g_ptr_array_set_size(drain->processes, 0);
    error = error_context(error, "recording stopped early");
    if (!error->advice)
        error_advise(error,
                     "The program was not affected. Check the room on that disk, and `ulimit -n`.");
    g_ptr_array_insert(drain->warnings, 0, error);
}

void write_or_give_up(struct drain *drain)
{
    struct error *error = drain->has_failed ? NULL : write_all(drain);
    if (error)
        give_up(drain, error);
}

static void await_write_lock(struct drain *drain)
{
    g_autofree char *note = g_strdup_printf(
        "Another program has locked %s. Waiting up to %d s for its transaction to end, in order "
        "to write the rest of the recording.",
        drain->path, LOCK_WAIT_S);
    drain->options.print_note(note);
    int64_t deadline = g_get_monotonic_time() + (int64_t)LOCK_WAIT_S * G_USEC_PER_SEC;
    for (; drain->is_locked_out && !drain->has_failed; write_or_give_up(drain)) {
        if (g_get_monotonic_time() > deadline)
            give_up(drain, locked_out_error(drain->path));
        g_usleep(DRAIN_INTERVAL_US);
    }
}

void flush_database(struct drain *drain)
{
    drain->next_write = 0;
    write_or_give_up(drain);
    int64_t note_at = isatty(STDERR_FILENO) ? g_get_monotonic_time() + PATIENCE_US : INT64_MAX;
    while (!drain->has_failed &&
           (drain->is_locked_out || drain->job || heaps_find_capture(drain))) {
        if (drain->job && g_get_monotonic_time() > note_at) {
            drain->options.print_note("Writing the heap snapshot, which takes a few seconds for "
                                      "each million objects.");
            note_at = INT64_MAX;
        }
        if (drain->is_locked_out) {
            await_write_lock(drain);
        } else {
            g_usleep(DRAIN_INTERVAL_US);
            write_or_give_up(drain);
        }
    }
}

void close_database(struct drain *drain)
{
    drain->is_finished = drain->has_database;
    flush_database(drain);
    g_clear_pointer(&drain->database, database_destroy);
    if (drain->has_database)
        close(drain->recording_lock);
    if (drain->deletion_note)
        drain->options.print_note(drain->deletion_note);
    g_free(drain->deletion_note);
}
