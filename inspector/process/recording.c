#include "inspector/process/recording.h"

#include "inspector/process/child.h"
#include "inspector/process/database_file.h"
#include "inspector/process/launch.h"
#include "inspector/process/process_tree.h"
#include "inspector/process/snapshot_job.h"
#include "inspector/process/warnings.h"
#include "inspector/recorder/options.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MESSAGES_PER_ROUND = 16,      /* so that a burst of new processes does not starve the rings */
    MOST_LAST_MESSAGES = 1 << 16, /* descendants that outlive the command may go on sending */
    SHELL_SIGNAL_STATUS = 128,
    NS_PER_US = 1000,
    US_PER_MS = 1000,
};

/* Each recorded process costs us several descriptors. The command keeps the limit that it had. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static struct error *nothing_started(const char *program)
{
    const char *wanted = g_getenv(RUNTIME_VARIABLE);
    if (wanted)
        return error_advise(
            error_new("nothing was recorded: no %s runtime started under %s.", wanted, program),
            "Leave --runtime out to record the one that it has.");
    return error_advise(
        error_new("nothing was recorded: no supported runtime started under %s.", program),
        "Check that it runs a program with OCaml, Ruby or Boehm's libgc, which is dynamically "
        "linked and not set-id, and that nothing in between (sudo, env -i, a container) drops "
        "LD_PRELOAD or the GCWHY_ variables. A libgc that is linked into it needs its symbols, "
        "and a runtime that is loaded with dlopen is not recorded.");
}

/* The state of a recording, whether it started a command or attached to a process. */
struct run {
    const struct recording_options *options;
    int events;
    struct listener *listener;
    struct drain *drain;
    struct recording *recording;
};

static void finish(struct run *run)
{
    /* Rings may still be queued, even of processes that have ended. */
    listener_read_refusal_files(run->listener);
    drain_handle_messages(run->drain, run->listener, MOST_LAST_MESSAGES);
    g_clear_pointer(&run->listener, listener_destroy);
    run->recording->has_database = drain_finish(g_steal_pointer(&run->drain));
}

static struct error *follow_command(struct run *run)
{
    char *const *command = run->options->command;
    g_auto(GStrv) environment = g_get_environ();
    CLEANUP(child) struct child *child = NULL;
    TRY(launch_add_recorder(&environment));
    listener_advertise(run->listener, &environment);
    environment = g_environ_unsetenv(environment, WAIT_AT_EXIT_VARIABLE);
    if (run->options->drain.wants_last_heap)
        environment = g_environ_setenv(environment, WAIT_AT_EXIT_VARIABLE, "1", true);
    TRY(child_start(command, environment, &child));
    raise_descriptor_limit();

    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(run->events, EPOLL_CTL_ADD, child_descriptor(child), &event);
    while (!child_poll(child, &run->recording->wait_status)) {
        drain_handle_messages(run->drain, run->listener, MESSAGES_PER_ROUND);
        epoll_wait(run->events, &event, 1, drain_poll(run->drain));
    }
    finish(run);
    if (!run->recording->has_database && run->recording->warnings->len == 0)
        warnings_add(run->recording->warnings, nothing_started(command[0]));
    return NULL;
}

static void await_end(struct run *run, struct process_tree *tree, const sigset_t *ending)
{
    int64_t duration_us = run->options->duration_ns / NS_PER_US;
    int64_t end = duration_us ? g_get_monotonic_time() + duration_us : INT64_MAX;
    while (sigtimedwait(ending, NULL, &(struct timespec){0}) < 0) {
        drain_handle_messages(run->drain, run->listener, MESSAGES_PER_ROUND);
        int next_look_ms = process_tree_poll(tree);
        int next_drain_ms = drain_poll(run->drain);
        int64_t rest_ms = (end - g_get_monotonic_time()) / US_PER_MS;
        if (next_look_ms < 0 || rest_ms <= 0)
            return;
        int wait_ms = next_drain_ms < 0 ? next_look_ms : MIN(next_look_ms, next_drain_ms);
        epoll_wait(run->events, &(struct epoll_event){0}, 1, (int)MIN(wait_ms, rest_ms));
    }
}

/* The signals stay blocked: one that comes twice must not cut the database short. */
static struct error *follow_process(struct run *run)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* as under nohup */
        signal(SIGHUP, SIG_DFL);
        sigaddset(&ending, SIGHUP);
    }
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();
    offer_self_to_oom_killer();

    /* The leases outlast the last read of the rings, so that the samples have no gap. */
    CLEANUP(leases)
    struct leases *leases = run->options->sampling_interval ? leases_create() : NULL;
    struct process_tree *tree = NULL;
    TRY(process_tree_create(run->options, run->drain, run->listener, leases,
                            run->recording->warnings, &tree));
    await_end(run, tree, &ending);
    run->recording->has_unrecorded_children = process_tree_has_unrecorded(tree);
    process_tree_destroy(tree);
    finish(run);
    return NULL;
}

static struct error *follow(struct run *run)
{
    const struct recording_options *options = run->options;
    TRY(listener_create(run->events, &run->listener));
    run->drain = drain_create(options->path, options->drain, !options->command, run->events,
                              run->recording->warnings);
    struct error *error = options->command ? follow_command(run) : follow_process(run);
    g_clear_pointer(&run->listener, listener_destroy);
    g_clear_pointer(&run->drain, drain_finish);
    return error;
}

struct error *recording_run(const struct recording_options *options, struct recording **recording)
{
    if (options->command)
        TRY(launch_check(options->command[0]));
    TRY(database_file_check(options->path));
    CLEANUP(recording) struct recording *made = g_new0(struct recording, 1);
    made->warnings = warnings_create();
    struct run run = {options, epoll_create1(EPOLL_CLOEXEC), .recording = made};
    if (run.events < 0)
        return error_new("cannot wait for events: %s.", g_strerror(errno));
    struct error *error = follow(&run);
    close(run.events);
    *recording = error ? NULL : g_steal_pointer(&made);
    return error;
}

void recording_destroy(struct recording *recording)
{
    g_ptr_array_unref(recording->warnings);
    g_free(recording);
}

_Noreturn void recording_exit_like(int wait_status)
{
    if (WIFEXITED(wait_status))
        exit(WEXITSTATUS(wait_status));
    int number = WTERMSIG(wait_status);
    fflush(NULL);
    /* Our core would overwrite the program's. A limit of 0 does not stop one that is piped. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(SHELL_SIGNAL_STATUS + number); /* the first process of a container ignores its own */
}
