#include "inspector/process/recording.h"

#include "inspector/process/child.h"
#include "inspector/process/collector.h"
#include "inspector/process/database_file.h"
#include "inspector/process/launch.h"
#include "inspector/process/problems.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MESSAGES_PER_ROUND = 16, /* so that a burst of new processes does not starve the rings */
    SHELL_SIGNAL_STATUS = 128,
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

static void serve(struct listener *listener, struct collector *collector, int most_messages)
{
    struct message message;
    for (int i = 0; i < most_messages && listener_receive(listener, &message); i++) {
        collector_handle(collector, &message);
        message_close(&message);
        collector_poll(collector);
    }
}

static struct error *nothing_started(const char *program)
{
    return error_advise(
        error_new("nothing was recorded: no supported runtime started under %s.", program),
        "Check that it runs a program with OCaml, Ruby or Boehm's libgc, which is dynamically "
        "linked and not set-id, and that nothing in between (sudo, env -i, a container) drops "
        "LD_PRELOAD or the GCWHY_ variables. A libgc that is linked into it needs its symbols, "
        "and a runtime that is loaded with dlopen is not recorded.");
}

static struct recording *follow(struct child *child, struct listener *listener, int events,
                                const char *path)
{
    struct recording *recording = g_new0(struct recording, 1);
    recording->problems = problems_create();
    struct collector *collector = collector_create(path, events, recording->problems);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(events, EPOLL_CTL_ADD, child_descriptor(child), &event);
    while (!child_poll(child, &recording->wait_status)) {
        serve(listener, collector, MESSAGES_PER_ROUND);
        epoll_wait(events, &event, 1, collector_poll(collector));
    }
    /* Rings may still be queued, even of processes that have ended. */
    serve(listener, collector, SOMAXCONN);
    recording->has_database = collector_finish(collector);
    return recording;
}

static struct error *run(char *const command[], const char *path, int events,
                         struct recording **recording)
{
    g_auto(GStrv) environment = g_get_environ();
    CLEANUP(listener) struct listener *listener = NULL;
    CLEANUP(child) struct child *child = NULL;
    TRY(launch_add_recorder(&environment));
    TRY(listener_create(events, &listener));
    listener_advertise(listener, &environment);
    TRY(child_start(command, environment, &child));
    raise_descriptor_limit();

    *recording = follow(child, listener, events, path);
    if (!(*recording)->has_database && (*recording)->problems->len == 0)
        problems_add((*recording)->problems, nothing_started(command[0]));
    return NULL;
}

struct error *recording_run(char *const command[], const char *path, struct recording **recording)
{
    TRY(launch_check(command[0]));
    TRY(database_file_check(path));
    int events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0)
        return error_new("cannot wait for events: %s.", g_strerror(errno));
    struct error *error = run(command, path, events, recording);
    close(events);
    return error;
}

void recording_destroy(struct recording *recording)
{
    g_ptr_array_unref(recording->problems);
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
