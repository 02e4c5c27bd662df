#include "inspector/process/collector.h"

#include "inspector/process/database_file.h"
#include "inspector/process/problems.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    US_PER_MS = 1000,
    DRAIN_INTERVAL_US = 20 * US_PER_MS,
    IDLE_WRITE_INTERVAL_US = 1000 * US_PER_MS, /* when only the clocks have moved */
    DRAINS_BEFORE_OPENING = 10,
};

/* One process, from its start or exec to its end or next exec. */
struct source {
    pid_t pid;
    int pidfd;       /* -1 if it had ended already, or if the kernel is older than 5.3 */
    int environment; /* /proc/PID/environ, which reads as empty once that memory is gone; or -1 */
    struct history_reader *reader;
    struct target *target;
    struct program *program; /* for the counters at exit */
    int drains;
    const char *command;
    int64_t process_id; /* 0 until it has its row */
    int64_t written_at;
};

struct collector {
    const char *path;
    int events;
    GPtrArray *problems;
    struct database *database; /* made at the first ring */
    bool has_failed;           /* the database; nothing more is written */
    GHashTable *sources;       /* by pid */
    int64_t next_drain;
};

static struct source *source_create(pid_t pid, struct history_reader *reader, int events)
{
    struct source *source = g_new0(struct source, 1);
    source->pid = pid;
    source->reader = reader;
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    source->environment = open(path, O_RDONLY | O_CLOEXEC);
    source->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (source->pidfd >= 0)
        epoll_ctl(events, EPOLL_CTL_ADD, source->pidfd, &(struct epoll_event){.events = EPOLLIN});
    return source;
}

static void source_destroy(void *argument)
{
    struct source *source = argument;
    if (source->pidfd >= 0)
        close(source->pidfd);
    if (source->environment >= 0)
        close(source->environment);
    g_clear_pointer(&source->program, program_destroy);
    g_clear_pointer(&source->target, target_destroy);
    history_reader_destroy(source->reader);
    g_free(source);
}

/* Whether the process has ended, or has become another program. */
static bool source_is_over(const struct source *source)
{
    char byte = 0;
    if (source->environment >= 0 && pread(source->environment, &byte, sizeof byte, 0) == 0)
        return true;
    if (source->pidfd < 0)
        return kill(source->pid, 0) != 0 && errno == ESRCH;
    return poll(&(struct pollfd){.fd = source->pidfd, .events = POLLIN}, 1, 0) > 0;
}

struct collector *collector_create(const char *path, int events, GPtrArray *problems)
{
    struct collector *collector = g_new0(struct collector, 1);
    collector->path = path;
    collector->events = events;
    collector->problems = problems;
    collector->sources = g_hash_table_new_full(NULL, NULL, NULL, source_destroy);
    return collector;
}

/* This problem goes first, and in even if the list is full. */
static void check_database(struct collector *collector, struct error *error)
{
    if (!error)
        return;
    collector->has_failed = true;
    error = error_context(error, "recording stopped early");
    if (!error->advice)
        error_advise(error, "The program was not affected. Check the room on that disk.");
    g_ptr_array_insert(collector->problems, 0, error);
}

static struct error *write_history(struct collector *collector, struct source *source,
                                   const struct history *history)
{
    if (!collector->database)
        TRY(database_file_replace(collector->path, &collector->database));
    if (!source->process_id)
        TRY(database_add_process(collector->database, &history->process, &source->process_id));
    source->written_at = g_get_monotonic_time();
    return database_add_history(collector->database, source->process_id, history);
}

static bool is_worth_writing(const struct source *source, const struct history *history)
{
    return !source->process_id || history->stacks->len || history->collections->len ||
           history->pauses->len || history->totals->len || history->allocations->len ||
           history->warnings->len ||
           g_get_monotonic_time() - source->written_at >= IDLE_WRITE_INTERVAL_US;
}

static struct error *open_program(struct source *source)
{
    if (source->program)
        return NULL;
    g_clear_pointer(&source->target, target_destroy);
    TRY(target_open_process(source->pid, &(struct file_options){0}, &source->target));
    TRY(program_open(source->target, &source->program));
    target_load_symbols(source->target);
    return NULL;
}

/* Returns false when the source is of no more use. */
static bool drain(struct collector *collector, struct source *source, bool is_last_time)
{
    if (collector->has_failed)
        return false;
    const struct history *history = NULL;
    struct error *error = history_read(source->reader, &history);
    if (error) {
        problems_add(collector->problems,
                     error_context(error, "the recording of process %d ends early", source->pid));
        return false;
    }
    source->command = history->process.command;
    if (is_last_time || is_worth_writing(source, history))
        check_database(collector, write_history(collector, source, history));
    /* Loading its symbols now spares it that wait at its exit. */
    if (history->pauses->len && ++source->drains == DRAINS_BEFORE_OPENING && !is_last_time)
        succeeded(open_program(source));
    return !collector->has_failed;
}

static struct error *open_ring(const struct message *message, struct history_reader **reader)
{
    if (message->attachment < 0)
        return error_advise(error_new("gcwhy has too many files open to take its ring."),
                            "Raise the hard limit with `ulimit -Hn`.");
    return history_reader_open_ring(message->attachment, reader);
}

static void add_source(struct collector *collector, const struct message *message)
{
    void *key = GINT_TO_POINTER(message->sender);
    struct source *before_exec = g_hash_table_lookup(collector->sources, key);
    if (before_exec) {
        drain(collector, before_exec, true);
        g_hash_table_remove(collector->sources, key);
    }
    struct history_reader *reader = NULL;
    struct error *error = open_ring(message, &reader);
    if (error) {
        problems_add(collector->problems, error_context(error, "a process was not recorded"));
        return;
    }
    struct source *source = source_create(message->sender, reader, collector->events);
    if (drain(collector, source, false))
        g_hash_table_insert(collector->sources, key, source);
    else
        source_destroy(source);
}

static struct error *read_counters(struct source *source, struct snapshot **snapshot)
{
    TRY(open_program(source));
    return program_snapshot(source->program, SNAPSHOT_COUNTERS, snapshot);
}

static void add_last_snapshot(struct collector *collector, struct message *message)
{
    struct source *source =
        g_hash_table_lookup(collector->sources, GINT_TO_POINTER(message->sender));
    if (!source || collector->has_failed)
        return;
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    /* If it stopped waiting for us, its pid may be another process by now. */
    struct error *error = source_is_over(source) ? error_new("the process ended too soon.")
                                                 : read_counters(source, &snapshot);
    message_close(message);
    if (error)
        problems_add(collector->problems, error_context(error, "the counters at exit are missing"));
    else
        check_database(collector,
                       database_add_snapshot(collector->database, source->process_id, snapshot));
}

void collector_handle(struct collector *collector, struct message *message)
{
    switch (message->kind) {
    case ANNOUNCE_RING:
        add_source(collector, message);
        break;
    case ANNOUNCE_EXIT:
        add_last_snapshot(collector, message);
        break;
    case ANNOUNCE_REFUSAL:
        problems_add(
            collector->problems,
            error_advise(error_new("a process was not recorded: %s.", intern_text(message->reason)),
                         "It ran unchanged. docs/support.md lists what can be recorded."));
        break;
    }
}

int collector_poll(struct collector *collector)
{
    int64_t now = g_get_monotonic_time();
    bool is_due = now >= collector->next_drain;
    if (is_due)
        collector->next_drain = now + DRAIN_INTERVAL_US;

    GHashTableIter each;
    g_hash_table_iter_init(&each, collector->sources);
    for (void *source = NULL; g_hash_table_iter_next(&each, NULL, &source);) {
        bool is_over = source_is_over(source);
        if ((is_due || is_over) && (!drain(collector, source, is_over) || is_over))
            g_hash_table_iter_remove(&each);
    }
    if (g_hash_table_size(collector->sources) == 0)
        return -1;
    int64_t rest = MAX(collector->next_drain - g_get_monotonic_time(), 0);
    return (int)((rest + US_PER_MS - 1) / US_PER_MS);
}

static struct error *still_running(const struct source *source)
{
    return error_advise(error_new("process %d (%s) outlived the command, and is recorded only up "
                                  "to here.",
                                  source->pid, source->command),
                        "It still keeps its history: read it with `gcwhy sites -p %d`.",
                        source->pid);
}

bool collector_finish(struct collector *collector)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, collector->sources);
    for (void *source = NULL; g_hash_table_iter_next(&each, NULL, &source);) {
        bool is_over = source_is_over(source);
        if (drain(collector, source, true) && !is_over)
            problems_add(collector->problems, still_running(source));
    }
    bool has_database = collector->database != NULL;
    g_clear_pointer(&collector->database, database_destroy);
    g_hash_table_unref(collector->sources);
    g_free(collector);
    return has_database;
}
