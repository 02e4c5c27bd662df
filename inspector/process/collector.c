#include "inspector/process/collector.h"

#include "inspector/process/collector_state.h"
#include "inspector/process/database_file.h"
#include "inspector/process/problems.h"
#include "sql/recording_state.h"
#include "sql/statement.h"
#include "sql/trim.h"

#include <sys/socket.h>
#include <unistd.h>

enum { DRAIN_INTERVAL_US = 20 * US_PER_MS };

static struct recorded *find_running(const struct collector *collector, pid_t pid)
{
    for (size_t i = 0; i < collector->processes->len; i++) {
        if (process_at(collector, i)->pid == pid && !process_at(collector, i)->is_over)
            return process_at(collector, i);
    }
    return NULL;
}

struct collector *collector_create(const char *path, struct collector_options options,
                                   bool is_guest, int events, GPtrArray *problems)
{
    GPtrArray *processes = g_ptr_array_new_with_free_func((GDestroyNotify)recorded_destroy);
    return g_memdup2(
        &(struct collector){path, options, is_guest, events, problems, processes, losses_create()},
        sizeof(struct collector));
}

static void note_missed_snapshots(struct collector *collector, const struct recorded *process)
{
    if (process->next_snapshot == AT_ONCE)
        losses_add(collector, LOST_SNAPSHOT,
                   error_new("a process passed --heap-at, and ended before its turn."));
    if (process->has_announced_exit || !collector->options.wants_last_heap)
        return;
    const char *cause = process->history->at_exit ? "gcwhy did not answer within 2 s of an exit."
                                                  : "a process ended without calling exit.";
    losses_add(
        collector, LOST_SNAPSHOT,
        error_advise(error_new("%s", cause), "--heap-every and --heap-at take one while it runs."));
}

static void drain(struct collector *collector, struct recorded *process)
{
    struct error *error = recorded_read(process);
    if (error) {
        g_autofree char *warning = g_strconcat("its history ends early: ", error->cause, NULL);
        process->warning = intern_text(warning);
    }
    problems_add(collector->problems,
                 error_context(error, "the recording of process %d ends early", process->pid));
    if (process->is_over)
        note_missed_snapshots(collector, process);
}

static struct error *keep_within_size(struct collector *collector)
{
    bool fits = true;
    if (collector->options.max_size)
        TRY(trim_to(collector->database, collector->options.max_size, collector->size_of_snapshots,
                    &fits));
    if (!fits)
        problems_add(collector->problems,
                     error_advise(error_new("the totals alone take more room than --max-size, so "
                                            "no single event was kept."),
                                  "Give a larger size."));
    return NULL;
}

static struct error *create_database(struct collector *collector)
{
    TRY(database_file_check(collector->path));
    TRY(database_file_set_aside(collector->path, &collector->deletion_note));
    return database_create(collector->path, &collector->database, &collector->recording_lock);
}

static struct error *write_processes(struct collector *collector)
{
    for (size_t i = 0; i < collector->processes->len;) {
        struct recorded *process = process_at(collector, i);
        TRY(recorded_write(process, collector->database));
        if (process->is_over && !process->capture)
            g_ptr_array_remove_index(collector->processes, i);
        else
            i++;
    }
    TRY(losses_write(collector));
    TRY(keep_within_size(collector));
    return collector->is_finished ? recording_state_write(collector->database, RECORDING_FINISHED)
                                  : NULL;
}

/* Nothing is taken out of memory before the write lock is ours, and no time is spent waiting for
 * that lock, since the rings must be drained meanwhile. */
static struct error *write_all(struct collector *collector)
{
    if (collector->job)
        TRY(heaps_end_job(collector));
    if (collector->job || (collector->processes->len == 0 && !collector->is_finished))
        return NULL;
    if (!collector->database)
        TRY(create_database(collector));
    collector->has_database = true;
    bool has_lock = false;
    TRY(database_begin_write(collector->database, 0, &has_lock));
    collector->is_locked_out = !has_lock;
    if (!has_lock) {
        backlog_limit(collector);
        return NULL;
    }
    TRY(statement_end_transaction(collector->database, write_processes(collector)));
    return heaps_find_capture(collector) ? heaps_start_job(collector, heaps_find_capture(collector))
                                         : NULL;
}

/* A failure goes first among the problems, and in even if the list is full. */
static void give_up(struct collector *collector, struct error *error)
{
    collector->has_failed = true;
    g_ptr_array_set_size(collector->processes, 0);
    error = error_context(error, "recording stopped early");
    if (!error->advice)
        error_advise(error,
                     "The program was not affected. Check the room on that disk, and `ulimit -n`.");
    g_ptr_array_insert(collector->problems, 0, error);
}

static void write_or_give_up(struct collector *collector)
{
    struct error *error = collector->has_failed ? NULL : write_all(collector);
    if (error)
        give_up(collector, error);
}

/* Whether a guest has nothing left to do but write, for which collector_finish waits. */
static bool only_awaits_lock(const struct collector *collector)
{
    for (size_t i = 0; i < collector->processes->len; i++) {
        if (!process_at(collector, i)->is_over)
            return false;
    }
    return collector->is_guest && collector->is_locked_out;
}

static struct error *add_process(struct collector *collector, pid_t pid, int ring)
{
    CLEANUP(recorded) struct recorded *process = NULL;
    if (collector->has_failed)
        return NULL;
    TRY(recorded_create(pid, ring, collector->is_guest, collector->events, &process));
    collector->awaited = collector->awaited == pid ? 0 : collector->awaited;
    /* A ring may be both found and announced, and a child of vfork shows its parent's. */
    for (size_t i = 0; i < collector->processes->len; i++) {
        const struct history *known = process_at(collector, i)->history;
        if (known->started_at == process->history->started_at &&
            known->process.pid == process->history->process.pid)
            return NULL;
    }
    struct recorded *before_exec = find_running(collector, pid);
    if (before_exec) {
        drain(collector, before_exec);
        before_exec->is_over = true;
    }
    g_ptr_array_add(collector->processes, g_steal_pointer(&process));
    return NULL;
}

bool collector_has(const struct collector *collector, pid_t pid)
{
    const struct recorded *process = find_running(collector, pid);
    return process && !recorded_has_gone(process);
}

void collector_warn(struct collector *collector, pid_t pid, const char *message)
{
    struct recorded *process = find_running(collector, pid);
    if (process)
        process->warning = intern_text(message);
}

static struct error *take_ring(struct collector *collector, const struct message *message)
{
    if (message->attachment < 0)
        return error_advise(error_new("gcwhy has too many files open to take its ring."),
                            "Raise the hard limit with `ulimit -Hn`.");
    return add_process(collector, message->sender, message->attachment);
}

/* A late recorder in Ruby announces twice: while the runtime is whole, and at the very end. */
static void see_off(struct collector *collector, const struct message *message)
{
    struct recorded *process = find_running(collector, message->sender);
    if (!process)
        return;
    bool is_first = !process->has_announced_exit;
    process->has_announced_exit = true;
    drain(collector, process);
    if (is_first && collector->options.wants_last_heap) {
        message_hold(message);
        heaps_capture(collector, process);
        process->has_last_counters = process->capture;
    }
    if (is_first && !process->has_last_counters && !process->history->at_exit)
        problems_add(collector->problems, error_context(recorded_read_counters(process),
                                                        "the counters at exit are missing"));
}

static void take_last_copy(struct collector *collector, const struct message *message)
{
    struct recorded *process = find_running(collector, message->sender);
    if (process && message->attachment >= 0)
        problems_add(collector->problems, recorded_continue_in(process, message->attachment));
}

static void handle(struct collector *collector, const struct message *message)
{
    if (collector->options.only_process && message->sender != collector->options.only_process)
        return;
    switch (message->kind) {
    case ANNOUNCE_RING:
        losses_add(collector, LOST_PROCESS, take_ring(collector, message));
        break;
    case ANNOUNCE_EXIT:
        see_off(collector, message);
        break;
    case ANNOUNCE_REFUSAL:
        losses_add(collector, LOST_PROCESS,
                   error_advise(error_new("%s.", message->reason),
                                "It ran unchanged. docs/support.md lists what can be recorded."));
        break;
    case ANNOUNCE_LAST_COPY:
        take_last_copy(collector, message);
        break;
    }
}

/* A process sends the copy of its ring before it ends. So once no message is waiting, none will
 * come from a process that was found to have ended. */
static void stop_awaiting_copies(struct collector *collector)
{
    for (size_t i = 0; i < collector->processes->len; i++) {
        struct recorded *process = process_at(collector, i);
        if (!process->awaits_last_copy || process->is_over)
            continue;
        process->is_over = true;
        note_missed_snapshots(collector, process);
        if (!process->has_announced_exit)
            process->warning = "it ended without handing its ring over, so what it did after "
                               "gcwhy's last read is missing. gcwhy reads every 20 ms.";
    }
}

void collector_serve(struct collector *collector, struct listener *listener, int most_messages)
{
    for (int i = 0; i < most_messages; i++) {
        struct message message;
        if (!listener_receive(listener, &message)) {
            stop_awaiting_copies(collector);
            return;
        }
        handle(collector, &message);
        message_close(&message);
        write_or_give_up(collector);
        collector_poll(collector);
    }
}

struct error *collector_add(struct collector *collector, struct listener *listener, pid_t pid)
{
    collector->awaited = pid;
    collector_serve(collector, listener, SOMAXCONN);
    return collector->awaited ? add_process(collector, pid, -1) : NULL;
}

int collector_poll(struct collector *collector)
{
    int64_t now = g_get_monotonic_time();
    bool is_due = now >= collector->next_drain;
    if (is_due)
        collector->next_drain = now + DRAIN_INTERVAL_US;
    bool has_news = is_due;
    for (size_t i = 0; i < collector->processes->len; i++) {
        struct recorded *process = process_at(collector, i);
        if (process->is_over || (!is_due && !recorded_has_gone(process)))
            continue;
        drain(collector, process);
        heaps_schedule(collector, process);
        has_news = true;
    }
    if (has_news) {
        heaps_capture_most_overdue(collector);
        write_or_give_up(collector);
    }
    if ((collector->processes->len == 0 && !collector->job) || only_awaits_lock(collector))
        return -1;
    int64_t rest = MAX(collector->next_drain - g_get_monotonic_time(), 0);
    return (int)((rest + US_PER_MS - 1) / US_PER_MS);
}

static struct error *still_running(const struct recorded *process)
{
    return error_advise(error_new("process %d (%s) outlived the command, and is recorded only up "
                                  "to here.",
                                  process->pid, process->history->process.command),
                        "It still keeps its history: go on with `gcwhy record -p %d`.",
                        process->pid);
}

static void await_write_lock(struct collector *collector)
{
    g_autofree char *note = g_strdup_printf(
        "Another program has locked %s. Waiting up to %d s for its transaction to end, in order "
        "to write the rest of the recording.",
        collector->path, LOCK_WAIT_S);
    collector->options.print_note(note);
    int64_t deadline = g_get_monotonic_time() + (int64_t)LOCK_WAIT_S * G_USEC_PER_SEC;
    for (; collector->is_locked_out && !collector->has_failed; write_or_give_up(collector)) {
        if (g_get_monotonic_time() > deadline)
            give_up(collector, locked_out_error(collector->path));
        g_usleep(DRAIN_INTERVAL_US);
    }
}

/* Until all that has been read or copied is in the database. */
static void await_snapshots(struct collector *collector)
{
    write_or_give_up(collector);
    while (!collector->has_failed &&
           (collector->is_locked_out || collector->job || heaps_find_capture(collector))) {
        if (collector->is_locked_out) {
            await_write_lock(collector);
        } else {
            g_usleep(DRAIN_INTERVAL_US);
            write_or_give_up(collector);
        }
    }
}

/* One at a time, since each is a copy of a heap. */
static void take_last_snapshots(struct collector *collector)
{
    for (size_t i = 0; i < collector->processes->len;) {
        struct recorded *process = process_at(collector, i++);
        if (process->is_over || process->has_announced_exit ||
            !(collector->options.wants_last_heap || process->next_snapshot == AT_ONCE))
            continue;
        heaps_capture(collector, process);
        process->is_over = true;
        await_snapshots(collector);
        i = 0;
    }
}

static void close_database(struct collector *collector)
{
    collector->is_finished = collector->has_database;
    await_snapshots(collector);
    g_clear_pointer(&collector->database, database_destroy);
    if (collector->has_database)
        close(collector->recording_lock);
    if (collector->deletion_note)
        collector->options.print_note(collector->deletion_note);
    g_free(collector->deletion_note);
}

bool collector_finish(struct collector *collector)
{
    for (size_t i = 0; i < collector->processes->len; i++) {
        struct recorded *process = process_at(collector, i);
        if (!process->is_over)
            drain(collector, process);
        if (!process->is_over && !collector->is_guest)
            problems_add(collector->problems, still_running(process));
        process->written_at = 0;
    }
    take_last_snapshots(collector);
    await_snapshots(collector);
    bool has_database = collector->has_database;
    close_database(collector);
    losses_report(collector);
    g_array_unref(collector->losses);
    g_ptr_array_unref(collector->processes);
    g_free(collector);
    return has_database;
}
