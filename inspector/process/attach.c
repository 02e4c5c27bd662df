/* Attaching takes two calls in the process: dlopen, and the recorder's `activate`, which changes
 * the runtime's code. The other threads stay stopped during both, so that none forks a child with a
 * half-loaded library or runs half-written code. They resume early only if dlopen needs a lock. */
#include "inspector/process/attach.h"

#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/ring.h"
#include "core_reader/model/runtime.h"
#include "core_reader/target/procfs.h"
#include "inspector/process/installation.h"
#include "inspector/process/remote_call.h"
#include "inspector/process/safe_point.h"
#include "inspector/recorder/control.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define START_UNDER_GCWHY "start it with `gcwhy record` or `gcwhy run`"
#define IN_GDB "In GDB, `gc-record` needs no recorder."

/* All that attaching and recording may call in the process. A test holds this against a trace. */
#define SYSTEM_CALLS                                                                               \
    "brk, clock_gettime, close, connect, fcntl, fstat, ftruncate, futex, getcwd, geteuid, "        \
    "getpid, getppid, getrandom, getsockopt, gettid, getuid, madvise, memfd_create, mmap, "        \
    "mprotect, munmap, newfstatat, openat, poll, ppoll, pread64, prlimit64, pwrite64, read, "      \
    "readlink, readlinkat, recvfrom, restart_syscall, rt_sigprocmask, rt_sigreturn, sendmsg, "     \
    "socket, symlink, symlinkat"

enum {
    SHORTEST_WAIT_US = 200,
    MAX_WORDS = 4096,
    MOST_SAMPLING_CALLS = 8,     /* two are needed, but a signal can keep a thread from a call */
    ROOM_FOR_DLOPEN = 128 << 20, /* a thread's first malloc reserves that for a new arena */
};

address attach_find_control(struct target *target)
{
    const struct mapping *mapping = target_mapping_named(target, "/memfd:" CONTROL_NAME);
    return mapping ? mapping->start : 0;
}

static struct error *read_control(struct target *target, struct control *control)
{
    TRY(target_read(target, attach_find_control(target), control, sizeof *control));
    control->refusal[sizeof control->refusal - 1] = '\0';
    if (control->version > CONTROL_VERSION)
        return error_advise(error_new("it has the recorder of a later gcwhy."), "Use that one.");
    if (control->state == CONTROL_REFUSED)
        return error_advise(error_new("%s.", intern_text(control->refusal)),
                            "It runs on. docs/support.md lists what can be recorded.");
    if (control->state == CONTROL_PREPARING)
        return error_advise(error_new("it is still loading a recorder."), "Try again.");
    return NULL;
}

static void write_guest(struct target *target, const struct subscriber *subscriber)
{
    address at = attach_find_control(target) + offsetof(struct control, subscriber);
    process_vm_writev(target_info(target)->pid,
                      &(struct iovec){(void *)subscriber, sizeof *subscriber}, 1,
                      &(struct iovec){GSIZE_TO_POINTER(at), sizeof *subscriber}, 1, 0);
}

static bool is_near_memory_limit(pid_t pid)
{
    struct task_status status = {0};
    struct rlimit addresses = {RLIM_INFINITY};
    struct rlimit data = {RLIM_INFINITY};
    procfs_status(pid, &status);
    prlimit(pid, RLIMIT_AS, NULL, &addresses);
    prlimit(pid, RLIMIT_DATA, NULL, &data);
    return addresses.rlim_cur < status.virtual_size + ROOM_FOR_DLOPEN ||
           data.rlim_cur < status.data_size + ROOM_FOR_DLOPEN;
}

static struct error *check_process(struct target *target, const struct attach_options *options)
{
    struct task_status status = {0};
    struct task_status own = {0};
    procfs_status(target_info(target)->pid, &status);
    procfs_status(getpid(), &own);
    if (status.state == 'T')
        return error_advise(error_new("it is stopped."), "Let it go on with `kill -CONT %d`.",
                            status.process);
    if (status.has_shadow_stack)
        return error_advise(error_new("it has a shadow stack, which allows no call from outside."),
                            "Next time, " START_UNDER_GCWHY ".");
    /* Filters that gcwhy has too are those of a shared container, which do not kill. */
    if (status.seccomp_filters > own.seccomp_filters && !options->is_forced)
        return error_advise(
            error_new("it has a seccomp filter, which might kill it for the recorder's calls."),
            "Add --force only if the filter kills for none of these calls: " SYSTEM_CALLS
            ". An old glibc adds lseek and lstat. Docker's filter only makes calls fail, but "
            "systemd's SystemCallFilter kills unless "
            "SystemCallErrorNumber is set.");
    if (!options->is_forced && is_near_memory_limit(status.process))
        return error_advise(error_new("it is within %d MiB of its limit on memory (ulimit -v or "
                                      "-d), and dlopen might take what it needs.",
                                      ROOM_FOR_DLOPEN >> 20),
                            "Raise the limit with `prlimit -p %d`, or add --force.",
                            status.process);
    return NULL;
}

/* Before glibc 2.34, dlopen is in libdl, and would free a message that is waiting in dlerror. The
 * function of libc behind it does not. */
static struct error *find_dlopen(struct target *target, address *function)
{
    struct symbol symbol;
    if (target_has_musl(target))
        return error_advise(error_new("it uses musl, whose dlopen has no room for the recorder's "
                                      "thread-local variables."),
                            "It runs on untouched. Next time, " START_UNDER_GCWHY ". " IN_GDB);
    const char *name = has_separate_libdl(target) ? "__libc_dlopen_mode" : "dlopen";
    const char *new_in_glibc_2_28 = "fcntl64";
    if (!target_symbol(target, new_in_glibc_2_28, &symbol) ||
        !target_symbol(target, "_dl_debug_state", &symbol) ||
        !target_symbol(target, name, &symbol) ||
        target_module_path(target, symbol.start) == target_info(target)->executable) {
        TRY(target_check_modules(target));
        return error_advise(error_new("the recorder needs a program that is dynamically linked "
                                      "with glibc 2.28 or later."),
                            IN_GDB);
    }
    *function = symbol.start;
    return NULL;
}

static struct error *check_visible(struct target *target, const char *path)
{
    g_autofree char *inside = target_locate(target, path);
    struct stat ours;
    struct stat theirs;
    if (stat(path, &ours) == 0 && stat(inside, &theirs) == 0 && ours.st_size == theirs.st_size)
        return NULL;
    return error_advise(error_new("it sees another file system, which lacks %s.", path),
                        "Copy the file to that path in its container, or run gcwhy there.");
}

struct attempt {
    struct program *program;
    const struct attach_options *options;
    int64_t deadline;
    struct c_library c_library;
    int64_t *earlier_collections;
};

static void restart_timeout(struct attempt *attempt)
{
    attempt->deadline = g_get_monotonic_time() + attempt->options->timeout_us;
}

static const char *state_of(struct target *target)
{
    return attach_find_control(target) ? "with the recorder loaded but inactive" : "untouched";
}

static struct error *await_transfers(const struct attempt *attempt)
{
    struct target *target = attempt->program->target;
    for (pid_t thread;
         !attempt->options->is_forced && (thread = procfs_find_transfer(target_info(target)->pid));
         g_usleep(SHORTEST_WAIT_US)) {
        if (g_get_monotonic_time() > attempt->deadline)
            return error_advise(
                error_new("its thread %d is blocked in a write or the like, which a stop would end "
                          "with only a part of the bytes.",
                          thread),
                "It runs on %s. Add --force if the program copes with that, as the standard "
                "libraries do.",
                state_of(target));
    }
    return NULL;
}

/* A busy program may be at a safe point in only one stop of twenty, and on a slow or loaded machine
 * few stops fit into the timeout. Such a machine gets more time. */
static bool has_tried_enough(const struct attempt *attempt, int tries, int64_t now)
{
    enum { ENOUGH_TRIES = 200, EXTRA_TIMEOUTS = 3 };
    return now > attempt->deadline +
                     (tries < ENOUGH_TRIES ? EXTRA_TIMEOUTS * attempt->options->timeout_us : 0);
}

/* On success, the process stays stopped at the safe point. */
static struct error *await_safe_point(const struct attempt *attempt, enum call_purpose purpose,
                                      struct safe_point *point)
{
    struct program *program = attempt->program;
    for (int tries = 1;; tries++) {
        TRY(await_transfers(attempt));
        int64_t start = g_get_monotonic_time();
        TRY(target_stop(program->target));
        *point = safe_point_find(program, purpose);
        if (point->thread)
            return NULL;
        target_resume(program->target);
        int64_t now = g_get_monotonic_time();
        if (has_tried_enough(attempt, tries, now))
            return error_advise(error_new("no thread reached a safe point, outside the C library, "
                                          "the collector and signal handlers."),
                                "It runs on %s. Try again, or " START_UNDER_GCWHY ".",
                                state_of(program->target));
        /* The process runs for at least half of the time. The random part keeps the stops from
         * always hitting the same point of a loop. */
        g_usleep(
            (gulong)(now - start + g_random_int_range(SHORTEST_WAIT_US, 5 * SHORTEST_WAIT_US)));
    }
}

static struct error *call_at(const struct attempt *attempt, struct safe_point point,
                             struct remote_call call)
{
    struct target *target = attempt->program->target;
    call.stack = point.stack;
    call.system_call = point.system_call;
    call.unblocked_signals = attempt->program->stop_signals;
    call.c_library = attempt->c_library;
    TRY(target_run_ptrace_task(target, point.thread, remote_call_run, &call));
    return target_refresh(target);
}

static struct error *load(struct attempt *attempt)
{
    struct program *program = attempt->program;
    enum { CALLS = 3 }; /* a thread that was about to take a signal makes no call */
    struct target *target = program->target;
    g_autofree char *path = NULL;
    address function = 0;
    if (program->untested_note || !program->runtime->has_recorder)
        return error_advise(error_new("the recorder does not know this runtime's layout."),
                            "Its counters and heap can be read without it: try `gcwhy top -p`.");
    TRY(installation_find(LATE_RECORDER_FILE, &path));
    TRY(find_dlopen(target, &function));
    TRY(check_visible(target, path));
    TRY(remote_call_inspect_c_library(target, &attempt->c_library));
    for (int i = 0; i < CALLS; i++) {
        struct safe_point point;
        TRY(await_safe_point(attempt, TO_LOAD, &point));
        TRY(call_at(attempt, point,
                    (struct remote_call){function, path, strlen(path) + 1, RTLD_NOW | RTLD_NODELETE,
                                         .takes_locks = true}));
        if (attach_find_control(target))
            return NULL;
    }
    return error_advise(error_new("it could not load %s.", path),
                        "It runs on. Check that its user may read that file, and that it is not at "
                        "a limit on memory or open files.");
}

static bool has_ring(struct target *target)
{
    return target_mapping_named(target, "/memfd:" RING_NAME);
}

/* Stops the process where a function with the conditions of `activate` may be called, and appends
 * the runtime's words for that call. */
static struct error *await_activation(struct attempt *attempt, GArray *words,
                                      struct safe_point *point)
{
    struct program *program = attempt->program;
    TRY(remote_call_inspect_c_library(program->target, &attempt->c_library));
    TRY(await_safe_point(attempt, TO_ACTIVATE, point));
    struct error *error = program->runtime->activation_words
                              ? program->runtime->activation_words(program, words)
                              : NULL;
    if (error)
        target_resume(program->target);
    return error;
}

static struct remote_call call_with_words(address function, const GArray *words)
{
    size_t count = MIN(words->len, MAX_WORDS);
    return (struct remote_call){function, words->data, count * sizeof(uint64_t), count};
}

static struct error *activate(struct attempt *attempt, const struct control *control)
{
    struct safe_point point;
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    TRY(await_activation(attempt, words, &point));
    if (control->state == CONTROL_PREPARED)
        *attempt->earlier_collections = program_gc_totals(attempt->program).collections;
    return call_at(attempt, point, call_with_words((address)control->activate, words));
}

/* Loads symbols and unwinding tables before the stops, and checks that the runtime has started. */
static struct error *warm_up(struct program *program)
{
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    struct thread nobody = {target_info(program->target)->pid};
    g_array_unref(target_native_stack(program->target, &nobody, 1));
    TRY(program_snapshot(program, SNAPSHOT_COUNTERS, &snapshot));
    if (snapshot->counters->len > 0 || snapshot->warnings->len == 0)
        return NULL;
    return error_new("%s", g_array_index(snapshot->warnings, struct warning, 0).message);
}

static struct error *attach(struct program *program, const struct attach_options *options,
                            int64_t *earlier_collections)
{
    struct target *target = program->target;
    struct attempt attempt = {program, options, .earlier_collections = earlier_collections};
    restart_timeout(&attempt);
    if (!has_ring(target)) {
        TRY(check_process(target, options));
        TRY(await_transfers(&attempt));
        TRY(warm_up(program));
    }
    if (!attach_find_control(target) && !has_ring(target))
        TRY(load(&attempt));
    restart_timeout(&attempt);
    while (attach_find_control(target)) {
        struct control control;
        TRY(read_control(target, &control));
        write_guest(target, &options->subscriber);
        if (has_ring(target))
            break;
        if (g_get_monotonic_time() > attempt.deadline)
            return error_new("its recorder could not map a ring buffer.");
        TRY(activate(&attempt, &control));
    }
    return NULL;
}

/* The end of the process explains any error, which may be NULL. */
static struct error *explain(const struct program *program, const char *aim, struct error *error)
{
    const struct target_info *info = target_info(program->target);
    if (error && !procfs_is_alive(info->pid)) {
        error_destroy(error);
        error = error_new("it has ended.");
    }
    return error_context(error, "cannot %s %s", aim, info->name);
}

struct error *attach_recorder(struct program *program, const struct attach_options *options,
                              int64_t *earlier_collections)
{
    return explain(program, "record", attach(program, options, earlier_collections));
}

static struct error *refuse_sampling(const char *reason)
{
    return error_advise(error_new("%s.", intern_text(reason)),
                        "Leave --allocations out. " SITES_FOLLOW_ALLOCATION);
}

static struct error *check_sampling(struct program *program)
{
    const char *reason = program->unsupported_options.allocations;
    if (!reason && program->runtime->why_not_sampled)
        reason = program->runtime->why_not_sampled(program);
    return reason ? refuse_sampling(reason) : NULL;
}

struct error *attach_check_sampling(struct program *program)
{
    return explain(program, "sample", check_sampling(program));
}

/* Makes the next of the two calls that start sampling. */
static struct error *advance_sampling(struct attempt *attempt,
                                      const struct control_sampling *sampling)
{
    struct safe_point point;
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    g_array_append_val(words, attempt->options->sampling_interval);
    TRY(check_process(attempt->program->target, attempt->options));
    if (sampling->state != SAMPLING_OFF) {
        TRY(await_activation(attempt, words, &point));
        return call_at(attempt, point, call_with_words((address)sampling->start, words));
    }
    TRY(remote_call_inspect_c_library(attempt->program->target, &attempt->c_library));
    TRY(await_safe_point(attempt, TO_LOAD, &point));
    struct remote_call call = call_with_words((address)sampling->prepare, words);
    call.takes_locks = true;
    return call_at(attempt, point, call);
}

static struct error *read_sampling(struct target *target, struct control_sampling *sampling)
{
    struct control control = {0};
    if (attach_find_control(target))
        TRY(read_control(target, &control));
    if (!control.sampling.start)
        return refuse_sampling(
            "it has the recorder of an earlier gcwhy, which stays until it ends");
    *sampling = control.sampling;
    sampling->refusal[sizeof sampling->refusal - 1] = '\0';
    return sampling->state == SAMPLING_REFUSED ? refuse_sampling(sampling->refusal) : NULL;
}

static struct error *sample(struct program *program, const struct attach_options *options)
{
    struct attempt attempt = {program, options};
    struct control_sampling sampling = {0};
    TRY(read_sampling(program->target, &sampling));
    if (sampling.state == SAMPLING_PERMANENT)
        return NULL;
    TRY(check_sampling(program));
    TRY(leases_grant(options->leases, program->target));
    for (int calls = 0; calls < MOST_SAMPLING_CALLS; calls++) {
        TRY(read_sampling(program->target, &sampling));
        if (sampling.state == SAMPLING_LEASED &&
            sampling.requested_interval == options->sampling_interval)
            return NULL;
        restart_timeout(&attempt);
        TRY(advance_sampling(&attempt, &sampling));
    }
    return error_advise(error_new("its recorder did not go on sampling."),
                        "If it has a time namespace of its own, run gcwhy in there.");
}

struct error *attach_sampling(struct program *program, const struct attach_options *options)
{
    return explain(program, "sample", sample(program, options));
}

void attach_disconnect(struct target *target, const struct drain_address *drain)
{
    struct control control;
    if (succeeded(target_refresh(target)) && attach_find_control(target) &&
        succeeded(target_read(target, attach_find_control(target), &control, sizeof control)) &&
        memcmp(&control.subscriber.address, drain, sizeof *drain) == 0)
        write_guest(target, &(struct subscriber){0});
}
