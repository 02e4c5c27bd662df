#include "inspector/process/drain.h"

#include "inspector/process/drain_state.h"
#include "inspector/process/warnings.h"

#include <sys/socket.h>

static struct recorded *find_running(const struct drain *drain, pid_t pid)
{
    for (size_t i = 0; i < drain->processes->len; i++) {
        if (process_at(drain, i)->pid == pid && !process_at(drain, i)->is_over)
            return process_at(drain, i);
    }
    return NULL;
}

struct drain *drain_create(const char *path, struct drain_options options, bool is_attached,
                           int events, GPtrArray *warnings)
{
    GPtrArray *processes = g_ptr_array_new_with_free_func((GDestroyNotify)recorded_destroy);
    return g_memdup2(
        &(struct drain){path, options, is_attached, events, warnings, processes, losses_create()},
        sizeof(struct drain));
}

static void note_missed_snapshots(struct drain *drain, const struct recorded *process)
{
    if (process->next_snapshot == AT_ONCE)
        losses_add(drain, LOST_SNAPSHOT,
                   error_new("a process passed --heap-at, and ended before its turn."));
    if (process->has_announced_exit || !drain->options.wants_last_heap ||
        recorded_has_called_exec(process))
        return;
    const char *cause = process->history->at_exit ? "gcwhy did not answer within 2 s of an exit."
                                                  : "a process ended without calling exit.";
    losses_add(
        drain, LOST_SNAPSHOT,
        error_advise(error_new("%s", cause), "--heap-every and --heap-at take one while it runs."));
}

static void drain_process(struct drain *drain, struct recorded *process, enum read_extent extent)
{
    struct error *error = recorded_read(process, extent);
    if (error) {
        g_autofree char *warning = g_strconcat("its history ends early: ", error->cause, NULL);
        process->warning = intern_text(warning);
    }
    warnings_add(drain->warnings,
                 error_context(error, "the recording of process %d ends early", process->pid));
    if (process->is_over)
        note_missed_snapshots(drain, process);
}

/* Whether all attached processes have ended, and only the write lock keeps the recording going. */
static bool only_awaits_lock(const struct drain *drain)
{
    for (size_t i = 0; i < drain->processes->len; i++) {
        if (!process_at(drain, i)->is_over)
            return false;
    }
    return drain->is_attached && drain->is_locked_out;
}

static struct error *add_process(struct drain *drain, pid_t pid, int ring)
{
    CLEANUP(recorded) struct recorded *process = NULL;
    if (drain->has_failed)
        return NULL;
    TRY(recorded_create(pid, ring, drain->is_attached, drain->events, &process));
    drain->awaited = drain->awaited == pid ? 0 : drain->awaited;
    /* Skips a ring that is known already: one may be both found in memory and sent, and a child of
     * vfork shows its parent's ring. */
    for (size_t i = 0; i < drain->processes->len; i++) {
        const struct history *known = process_at(drain, i)->history;
        if (known->started_at == process->history->started_at &&
            known->process.pid == process->history->process.pid)
            return NULL;
    }
    struct recorded *before_exec = find_running(drain, pid);
    if (before_exec) {
        drain_process(drain, before_exec, READ_ALL);
        before_exec->is_over = true;
    }
    g_ptr_array_add(drain->processes, g_steal_pointer(&process));
    return NULL;
}

bool drain_has(const struct drain *drain, pid_t pid)
{
    const struct recorded *process = find_running(drain, pid);
    return process && !recorded_has_gone(process);
}

void drain_warn(struct drain *drain, pid_t pid, const char *message)
{
    struct recorded *process = find_running(drain, pid);
    if (process)
        process->warning = intern_text(message);
}

static struct error *take_ring(struct drain *drain, const struct message *message)
{
    if (message->attachment < 0)
        return error_advise(error_new("gcwhy has too many files open to receive its ring buffer."),
                            "Raise the hard limit with `ulimit -Hn`.");
    return add_process(drain, message->sender, message->attachment);
}

/* A recorder that was attached to Ruby reports its exit twice: in at_exit, and at the very end. */
static void handle_exit(struct drain *drain, const struct message *message)
{
    struct recorded *process = find_running(drain, message->sender);
    if (!process)
        return;
    bool is_first = !process->has_announced_exit;
    process->has_announced_exit = true;
    drain_process(drain, process, READ_ALL);
    if (is_first && drain->options.wants_last_heap) {
        message_hold(message);
        heaps_capture(drain, process);
        process->has_last_counters = process->capture;
    }
    if (is_first && !process->has_last_counters && !process->history->at_exit)
        warnings_add(drain->warnings, error_context(recorded_read_counters(process),
                                                    "the counters at exit are missing"));
}

static void take_last_copy(struct drain *drain, const struct message *message)
{
    struct recorded *process = find_running(drain, message->sender);
    if (process && message->attachment >= 0)
        warnings_add(drain->warnings, recorded_continue_in(process, message->attachment));
}

static void handle(struct drain *drain, const struct message *message)
{
    if (drain->options.only_process && message->sender != drain->options.only_process)
        return;
    switch (message->kind) {
    case NOTIFY_RING:
        losses_add(drain, LOST_PROCESS, take_ring(drain, message));
        break;
    case NOTIFY_EXIT:
        handle_exit(drain, message);
        break;
    case NOTIFY_REFUSAL:
        losses_add(drain, LOST_PROCESS,
                   error_advise(error_new("%s.", message->reason),
                                "It ran unchanged. docs/support.md lists what can be recorded."));
        break;
    case NOTIFY_LAST_COPY:
        take_last_copy(drain, message);
        break;
    }
}

/* A process sends the copy of its ring before it ends. So once no message is waiting, none will
 * come from a process that was found to have ended. */
static void stop_awaiting_copies(struct drain *drain)
{
    for (size_t i = 0; i < drain->processes->len; i++) {
        struct recorded *process = process_at(drain, i);
        if (!process->awaits_last_copy || process->is_over)
            continue;
        process->is_over = true;
        note_missed_snapshots(drain, process);
        if (!process->has_announced_exit)
            process->warning = "it ended without sending its last events, so what it did after "
                               "gcwhy's last read is missing. gcwhy reads every 20 ms.";
    }
}

void drain_handle_messages(struct drain *drain, struct listener *listener, int most_messages)
{
    for (int i = 0; i < most_messages; i++) {
        struct message message;
        if (!listener_receive(listener, &message)) {
            stop_awaiting_copies(drain);
            return;
        }
        handle(drain, &message);
        message_close(&message);
        write_or_give_up(drain);
        drain_poll(drain);
    }
}

struct error *drain_add(struct drain *drain, struct listener *listener, pid_t pid)
{
    drain->awaited = pid;
    drain_handle_messages(drain, listener, SOMAXCONN);
    return drain->awaited ? add_process(drain, pid, -1) : NULL;
}

int drain_poll(struct drain *drain)
{
    int64_t now = g_get_monotonic_time();
    bool is_due = now >= drain->next_drain;
    if (is_due)
        drain->next_drain = now + DRAIN_INTERVAL_US;
    bool has_news = is_due;
    for (size_t i = 0; i < drain->processes->len; i++) {
        struct recorded *process = process_at(drain, i);
        if (process->is_over || (!is_due && !recorded_has_gone(process)))
            continue;
        drain_process(drain, process, READ_AS_NEEDED);
        heaps_schedule(drain, process);
        has_news = true;
    }
    if (has_news) {
        heaps_capture_most_overdue(drain);
        write_or_give_up(drain);
    }
    if ((drain->processes->len == 0 && !drain->job) || only_awaits_lock(drain))
        return -1;
    int64_t rest = MAX(drain->next_drain - g_get_monotonic_time(), 0);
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

/* The snapshots are taken one at a time, since each holds a copy of a heap in memory. */
static void take_last_snapshots(struct drain *drain)
{
    for (size_t i = 0; i < drain->processes->len;) {
        struct recorded *process = process_at(drain, i++);
        if (process->is_over || process->has_announced_exit ||
            !(drain->options.wants_last_heap || process->next_snapshot == AT_ONCE))
            continue;
        heaps_capture(drain, process);
        process->is_over = true;
        flush_database(drain);
        i = 0;
    }
}

bool drain_finish(struct drain *drain)
{
    for (size_t i = 0; i < drain->processes->len; i++) {
        struct recorded *process = process_at(drain, i);
        if (!process->is_over)
            drain_process(drain, process, READ_ALL);
        if (!process->is_over && !drain->is_attached)
            warnings_add(drain->warnings, still_running(process));
        process->written_at = 0;
    }
    take_last_snapshots(drain);
    flush_database(drain);
    bool has_database = drain->has_database;
    close_database(drain);
    losses_report(drain);
    g_array_unref(drain->losses);
    g_ptr_array_unref(drain->processes);
    g_free(drain);
    return has_database;
}
