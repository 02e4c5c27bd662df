#include "inspector/process/child.h"

#include "inspector/process/launch.h"
#include "inspector/process/signal_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Job control's signals are not forwarded: Ctrl-Z must suspend gcwhy too, or the shell would wait.
 */
static const int FORWARDED[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,   SIGALRM,
                                SIGABRT, SIGWINCH, SIGPIPE, SIGXFSZ, SIGPWR,  SIGVTALRM, SIGPROF};

struct child {
    pid_t pid;
    int signals; /* a signalfd */
    struct signal_probe *signal_probe;
    sigset_t earlier_mask;
    struct sigaction earlier_child_action;
};

static void take_signals(struct child *child)
{
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(FORWARDED); i++)
        sigaddset(&taken, FORWARDED[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&taken, number);
    sigprocmask(SIG_BLOCK, &taken, &child->earlier_mask);
    /* Were SIGCHLD ignored, the kernel would discard the command's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->earlier_child_action);
    child->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void restore_signals(const struct child *child)
{
    sigaction(SIGCHLD, &child->earlier_child_action, NULL);
    sigprocmask(SIG_SETMASK, &child->earlier_mask, NULL);
}

/* Returns 0 or an errno. posix_spawn cannot pass on an ignored SIGCHLD, nor run a script that
 * lacks its #! line. */
static int spawn(struct child *child, char *const command[], char *const environment[])
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    child->pid = fork();
    if (child->pid == 0) {
        restore_signals(child);
        execvpe(command[0], command, environment);
        int reason = errno;
        _exit(write(report[1], &reason, sizeof reason) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int reason = child->pid < 0 ? errno : 0;
    close(report[1]);
    if (TEMP_FAILURE_RETRY(read(report[0], &reason, sizeof reason)) > 0)
        waitpid(child->pid, NULL, 0);
    close(report[0]);
    return reason;
}

/* A reader of the command's pipes must see their end when the command closes them. Standard error
 * stays, for the summary. Our own descriptors are all close-on-exec. */
static void release_inherited_descriptors(void)
{
    g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        int descriptor = (int)g_ascii_strtoll(name, NULL, 10);
        if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
            dup2(nothing, descriptor);
    }
    close(nothing);
}

struct error *child_start(char *const command[], char *const environment[], struct child **child)
{
    CLEANUP(child) struct child *started = g_new0(struct child, 1);
    take_signals(started);
    int reason = started->signals < 0 ? errno : spawn(started, command, environment);
    if (reason)
        return launch_failure(command[0], reason);
    started->signal_probe = signal_probe_start(command[g_strv_length((char **)command) - 1]);
    release_inherited_descriptors();
    *child = g_steal_pointer(&started);
    return NULL;
}

int child_descriptor(const struct child *child)
{
    return child->signals;
}

static bool is_for_child(const struct child *child, const struct signalfd_siginfo *received)
{
    /* Our own failed writes raise SIGPIPE and SIGXFSZ. */
    pid_t sender = (pid_t)received->ssi_pid;
    if (received->ssi_signo == SIGCHLD || sender == getpid())
        return false;
    bool went_to_job = signal_probe_has_seen(child->signal_probe, (int)received->ssi_signo);
    return sender != child->pid && !(went_to_job && getpgid(child->pid) == getpgrp());
}

bool child_poll(struct child *child, int *wait_status)
{
    bool may_have_ended = false;
    for (struct signalfd_siginfo received; read(child->signals, &received, sizeof received) > 0;) {
        may_have_ended |= received.ssi_signo == SIGCHLD;
        if (is_for_child(child, &received))
            kill(child->pid, (int)received.ssi_signo);
    }
    return may_have_ended && waitpid(child->pid, wait_status, WNOHANG) == child->pid &&
           !WIFSTOPPED(*wait_status);
}

void child_destroy(struct child *child)
{
    if (child->signals >= 0) {
        /* A signal that came after the command ended must not kill gcwhy before it has reported. */
        for (struct signalfd_siginfo late; read(child->signals, &late, sizeof late) > 0;)
            continue;
        close(child->signals);
    }
    g_clear_pointer(&child->signal_probe, signal_probe_destroy);
    restore_signals(child);
    g_free(child);
}
