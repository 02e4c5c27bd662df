/* Decides when a recording takes a heap snapshot, copies the heap, and starts the job that writes
 * it. */
#include "core_reader/target/procfs.h"
#include "inspector/process/drain_state.h"
#include "inspector/process/warnings.h"
#include "sql/trim.h"

enum {
    NS_PER_US = 1000,
    LONGEST_TRANSFER_US = 5000 * US_PER_MS, /* that a blocked write may delay a snapshot */
    MOST_WAITING_CAPTURES = 16,             /* while the database is locked */
};

static struct error *check_room_for_capture(const struct drain *drain)
{
    size_t waiting = 0;
    for (size_t i = 0; drain->is_locked_out && i < drain->processes->len; i++)
        waiting += process_at(drain, i)->capture != NULL;
    if (waiting < MOST_WAITING_CAPTURES)
        return NULL;
    return error_new("%d others were waiting for another program to unlock %s.",
                     MOST_WAITING_CAPTURES, drain->path);
}

void heaps_capture(struct drain *drain, struct recorded *process)
{
    struct program *program = NULL;
    struct error *error = check_room_for_capture(drain);
    error = error ?: live_program_open(process->pid, &program);
    error = error ?: program_capture(program);
    process->next_snapshot = 0;
    if (!error) {
        program->build_directories = drain->options.build_directories;
        g_clear_pointer(&process->capture, live_program_close);
        process->capture = g_steal_pointer(&program);
    }
    g_clear_pointer(&program, live_program_close);
    losses_add(drain, LOST_SNAPSHOT, error);
}

struct recorded *heaps_find_capture(const struct drain *drain)
{
    for (size_t i = 0; i < drain->processes->len; i++) {
        if (process_at(drain, i)->capture)
            return process_at(drain, i);
    }
    return NULL;
}

/* A process's interval starts when its last snapshot is written, so snapshots cannot pile up. */
void heaps_schedule(struct drain *drain, struct recorded *process)
{
    const struct drain_options *options = &drain->options;
    bool is_pending = process->capture || (drain->job && drain->job_subject == process->pid);
    if (options->heap_threshold && !process->has_passed_size &&
        process->resident_size > options->heap_threshold) {
        process->has_passed_size = true;
        process->next_snapshot = AT_ONCE;
    }
    if (process->next_snapshot || !options->heap_interval_ns || is_pending)
        return;
    if (!options->max_size || drain->size_of_snapshots < options->max_size)
        process->next_snapshot = g_get_monotonic_time() + options->heap_interval_ns / NS_PER_US;
    else
        warnings_add(
            drain->warnings,
            error_new("--heap-every stopped, since its snapshots had reached --max-size."));
}

/* A copy takes much memory. So while one is being written, only --heap-at may take another. */
void heaps_capture_most_overdue(struct drain *drain)
{
    int64_t now = g_get_monotonic_time();
    struct recorded *chosen = NULL;
    for (size_t i = 0; i < drain->processes->len; i++) {
        struct recorded *process = process_at(drain, i);
        if (!process->is_over && !process->has_announced_exit && process->next_snapshot &&
            process->next_snapshot <= (chosen ? chosen->next_snapshot - 1 : now))
            chosen = process;
    }
    if (!chosen || heaps_find_capture(drain) || (drain->job && chosen->next_snapshot != AT_ONCE))
        return;
    if (chosen->next_snapshot == AT_ONCE || now - chosen->next_snapshot > LONGEST_TRANSFER_US ||
        !procfs_find_transfer(chosen->pid))
        heaps_capture(drain, chosen);
}

struct error *heaps_end_job(struct drain *drain)
{
    struct error *error = NULL;
    int64_t size = 0;
    if (!snapshot_job_has_ended(drain->job, &error))
        return NULL;
    drain->job = NULL;
    losses_add(drain, LOST_SNAPSHOT, error);
    TRY(database_reopen(drain->path, &drain->database));
    TRY(trim_measure(drain->database, &size));
    drain->size_of_snapshots += size - drain->size_before_job;
    return NULL;
}

struct error *heaps_start_job(struct drain *drain, struct recorded *process)
{
    TRY(trim_measure(drain->database, &drain->size_before_job));
    g_clear_pointer(&drain->database, database_close_for_fork);
    losses_add(drain, LOST_SNAPSHOT,
               snapshot_job_start(process->capture, process->reader, drain->path,
                                  process->process_id, &drain->job));
    g_clear_pointer(&process->capture, live_program_close);
    drain->job_subject = process->pid;
    return drain->job ? NULL : database_reopen(drain->path, &drain->database);
}
