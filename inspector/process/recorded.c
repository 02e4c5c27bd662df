#include "inspector/process/recorded.h"

#include "core_reader/model/ring.h"
#include "core_reader/target/procfs.h"
#include "sql/statement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WRITE_INTERVAL_US = 200000, /* a commit rewrites a page of each table, however little is new */
    IDLE_WRITE_INTERVAL_US = 1000000, /* when only the clocks have moved */
    LEAST_CHANGE_SHARE = 512,         /* of the resident size, for a new sample */
    LEAST_CPU_CHANGE_NS = 20000000,   /* the same for the CPU time */
};

struct error *live_program_open(pid_t pid, struct program **program)
{
    CLEANUP(target) struct target *target = NULL;
    TRY(target_open_process(pid, &(struct file_options){0}, &target));
    TRY(program_open(target, program));
    target_load_symbols(g_steal_pointer(&target));
    return NULL;
}

void live_program_close(struct program *program)
{
    struct target *target = program->target;
    program_destroy(program);
    target_destroy(target);
}

static struct error *open_reader(struct recorded *recorded, int ring, bool is_attached)
{
    recorded->ring_outlives_it = ring >= 0;
    if (ring >= 0) {
        if (is_attached)
            error_ignore(live_program_open(recorded->pid, &recorded->namer)); /* files will do */
        return history_reader_open_ring(ring, recorded->pid, recorded->namer, &recorded->reader);
    }
    TRY(live_program_open(recorded->pid, &recorded->namer));
    TRY(history_reader_open(recorded->namer, &recorded->reader));
    return recorded->reader
               ? NULL
               : error_new("the recorder in process %d has no ring buffer.", recorded->pid);
}

struct error *recorded_create(pid_t pid, int ring, bool is_attached, int events,
                              struct recorded **recorded)
{
    CLEANUP(recorded) struct recorded *created = g_new0(struct recorded, 1);
    g_autofree char *sizes = g_strdup_printf("/proc/%d/status", pid);
    created->pid = pid;
    created->is_attached = is_attached;
    created->samples = g_array_new(false, false, sizeof(struct memory_sample));
    created->memory_watch = procfs_watch_memory(pid);
    created->memory_sizes = open(sizes, O_RDONLY | O_CLOEXEC);
    created->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (created->pidfd >= 0)
        epoll_ctl(events, EPOLL_CTL_ADD, created->pidfd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    struct stat file;
    created->unseen_inode = ring >= 0 && fstat(ring, &file) == 0 ? file.st_ino : 0;
    TRY(open_reader(created, ring, is_attached));
    TRY(recorded_read(created, READ_ALL));
    if (created->namer)
        TRY(history_reader_preload(created->reader));
    /* The process ended while names were being read from its memory. Start over with its files. */
    if (created->namer && ring >= 0 && recorded_has_gone(created)) {
        g_clear_pointer(&created->reader, history_reader_destroy);
        g_clear_pointer(&created->namer, live_program_close);
        TRY(open_reader(created, ring, false));
        TRY(recorded_read(created, READ_ALL));
    }
    *recorded = g_steal_pointer(&created);
    return NULL;
}

void recorded_destroy(struct recorded *recorded)
{
    const int descriptors[] = {recorded->pidfd, recorded->memory_watch, recorded->memory_sizes};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    g_clear_pointer(&recorded->reader, history_reader_destroy);
    g_clear_pointer(&recorded->namer, live_program_close);
    g_clear_pointer(&recorded->capture, live_program_close);
    g_clear_pointer(&recorded->counters, snapshot_destroy);
    g_array_unref(recorded->samples);
    g_free(recorded->command);
    g_free(recorded);
}

bool recorded_has_gone(const struct recorded *recorded)
{
    if (recorded->memory_watch >= 0 && !procfs_has_same_memory(recorded->memory_watch))
        return true;
    if (recorded->pidfd < 0)
        return kill(recorded->pid, 0) != 0 && errno == ESRCH;
    return poll(&(struct pollfd){.fd = recorded->pidfd, .events = POLLIN}, 1, 0) > 0;
}

bool recorded_has_called_exec(const struct recorded *recorded)
{
    struct task_status status;
    return recorded->memory_watch >= 0 && !procfs_has_same_memory(recorded->memory_watch) &&
           procfs_status(recorded->pid, &status) && status.has_memory;
}

static int64_t size_in_status(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? g_ascii_strtoll(line + strlen(label), NULL, 10) << 10 : 0;
}

/* The high-water mark of a process that was attached to may be from before the recording. */
static void sample_memory(struct recorded *recorded, const char *text)
{
    if (!recorded->is_attached)
        recorded->peak_resident_size =
            MAX(recorded->peak_resident_size, size_in_status(text, "\nVmHWM:"));
    int64_t size = size_in_status(text, "\nVmRSS:");
    if (size == 0 || ABS(size - recorded->resident_size) <= size / LEAST_CHANGE_SHARE)
        return;
    recorded->resident_size = size;
    struct memory_sample sample = {g_get_real_time() * 1000, size, .cpu_ns = -1};
    g_array_append_val(recorded->samples, sample);
}

/* Call this just after a whole read, which brings the history's CPU time up to date. */
static void sample_cpu_time(struct recorded *recorded)
{
    int64_t cpu_ns = recorded->history->cpu_ns;
    if (!recorded->resident_size || cpu_ns < recorded->sampled_cpu_ns + LEAST_CPU_CHANGE_NS)
        return;
    recorded->sampled_cpu_ns = cpu_ns;
    struct memory_sample sample = {g_get_real_time() * 1000, recorded->resident_size, cpu_ns};
    g_array_append_val(recorded->samples, sample);
}

/* A ring that is read in the process's memory goes with the process. */
static bool has_lost_ring(struct recorded *recorded)
{
    recorded->awaits_last_copy =
        !recorded->ring_outlives_it && recorded->history && recorded_has_gone(recorded);
    return recorded->awaits_last_copy;
}

struct error *recorded_read(struct recorded *recorded, enum read_extent extent)
{
    if (has_lost_ring(recorded))
        return NULL;
    char status[4096] = "";
    bool has_status = pread(recorded->memory_sizes, status, sizeof status - 1, 0) > 0;
    bool has_gone = recorded_has_gone(recorded);
    if (!has_gone && has_status)
        sample_memory(recorded, status);
    if (recorded->namer && (has_gone || recorded->ring_outlives_it))
        target_fall_back_on_files(recorded->namer->target, has_gone);

    int64_t now = g_get_monotonic_time();
    bool reads_all = extent == READ_ALL || has_gone || now - recorded->read_at >= WRITE_INTERVAL_US;
    if (reads_all)
        recorded->read_at = now;
    CLEANUP(error)
    struct error *error = reads_all ? history_read(recorded->reader, &recorded->history)
                                    : history_keep_up(recorded->reader, &recorded->history);
    if (error && has_lost_ring(recorded))
        return NULL;
    recorded->is_over |= has_gone || error;
    if (reads_all && !recorded->is_over)
        sample_cpu_time(recorded);
    return g_steal_pointer(&error);
}

struct error *recorded_continue_in(struct recorded *recorded, int copy)
{
    TRY(history_reader_continue_in(recorded->reader, copy));
    recorded->ring_outlives_it = true;
    recorded->awaits_last_copy = false;
    return NULL;
}

struct error *recorded_read_counters(struct recorded *recorded)
{
    /* If it stopped waiting for us, its pid may be another process by now. */
    if (recorded_has_gone(recorded))
        return error_new("the process ended too soon.");
    struct program *program = NULL;
    TRY(live_program_open(recorded->pid, &program));
    struct error *error = program_snapshot(program, SNAPSHOT_COUNTERS, &recorded->counters);
    live_program_close(program);
    recorded->has_last_counters = !error;
    return error;
}

/* The counters in the ring are written only at the end, since --heap may yet replace them. */
static struct error *write_counters(struct recorded *recorded, struct database *database)
{
    CLEANUP(snapshot) struct snapshot *from_memory = g_steal_pointer(&recorded->counters);
    const struct snapshot *counters = from_memory;
    if (recorded->is_over && !recorded->has_last_counters)
        counters = recorded->history->at_exit;
    recorded->has_last_counters |= counters != NULL;
    return counters ? database_add_snapshot(database, recorded->process_id, counters) : NULL;
}

/* recorded_has_gone misses an exec that came before gcwhy took the ring. */
static bool runs_same_program(struct recorded *recorded)
{
    if (recorded->unseen_inode) {
        g_autoptr(GString) mappings = procfs_read(recorded->pid, "maps");
        g_autofree char *inode = g_strdup_printf(" %" PRIu64 " ", recorded->unseen_inode);
        if (!mappings || !strstr(mappings->str, inode))
            return false;
        recorded->unseen_inode = 0;
    }
    return recorded->memory_watch >= 0 && !recorded_has_gone(recorded);
}

/* A server's worker may set its title after its ring has opened. */
static struct error *write_command(struct recorded *recorded, struct database *database)
{
    g_autoptr(GString) arguments = recorded->is_over ? NULL : procfs_read(recorded->pid, "cmdline");
    const char *command = arguments ? procfs_join_arguments(arguments) : "";
    /* The ring keeps only the start of a long command, so only that much is compared. */
    if (!*command ||
        strncmp(command, recorded->command ?: recorded->history->process.command,
                sizeof((struct ring_header){0}).command - 1) == 0 ||
        !runs_same_program(recorded))
        return NULL;
    TRY(database_set_command(database, recorded->process_id, command));
    g_free(recorded->command);
    recorded->command = g_strdup(command);
    return NULL;
}

/* A regular write follows a whole read, so that it has all events up to that moment. */
bool recorded_is_due(const struct recorded *recorded)
{
    bool is_idle = history_is_empty(recorded->history) && recorded->samples->len == 0;
    int64_t interval = is_idle ? IDLE_WRITE_INTERVAL_US : WRITE_INTERVAL_US;
    return !recorded->process_id || recorded->is_over || recorded->counters || recorded->capture ||
           recorded->warning || recorded->read_at - recorded->written_at >= interval;
}

struct error *recorded_write(struct recorded *recorded, struct database *database)
{
    if (!recorded_is_due(recorded))
        return NULL;
    recorded->written_at = recorded->read_at;
    if (!recorded->process_id)
        TRY(database_add_process(database, &recorded->history->process, &recorded->process_id));
    TRY(write_command(recorded, database));
    struct history history = *recorded->history;
    history.overwritten_events += recorded->discarded_events;
    history.gap_events += recorded->discarded_events;
    history.peak_resident_size = MAX(history.peak_resident_size, recorded->peak_resident_size);
    TRY(database_add_history(database, recorded->process_id, &history));
    history_clear(recorded->reader);
    if (recorded->warning)
        TRY(database_add_warning(database, recorded->process_id, recorded->warning));
    recorded->warning = NULL;
    if (recorded->samples->len > 0)
        TRY(database_add_memory_samples(database, recorded->process_id, recorded->samples));
    g_array_set_size(recorded->samples, 0);
    return write_counters(recorded, database);
}
