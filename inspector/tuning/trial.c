#include "inspector/tuning/trial.h"

#include "core_reader/base/intern.h"
#include "core_reader/base/progress.h"
#include "core_reader/base/units.h"
#include "core_reader/target/procfs.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WATCH_INTERVAL_MS = 50 };

/* Whether each trial reads gcwhy's standard input from its start, which only a file allows. */
static bool passes_input_on(void)
{
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
}

/* This also makes GLib fork. After a vfork, the program's peak would start at gcwhy's own peak. */
static void prepare_child(void *signal_mask)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
}

static int64_t largest_resident_size(pid_t root)
{
    g_autoptr(GArray) processes = g_array_new(false, false, sizeof(pid_t));
    g_array_append_val(processes, root);
    int64_t largest = 0;
    for (size_t i = 0; i < processes->len; i++) {
        pid_t pid = g_array_index(processes, pid_t, i);
        struct task_status status;
        if (procfs_status(pid, &status))
            largest = MAX(largest, status.resident_size);
        procfs_add_children(pid, processes);
    }
    return largest;
}

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US;
}

static struct error *await_end(pid_t pid, struct trial_limits limits, const sigset_t *child_signal,
                               struct trial *trial)
{
    struct error *interruption = NULL;
    struct rusage usage = {0};
    for (siginfo_t event = {0};
         waitid(P_PID, pid, &event, WEXITED | WNOHANG | WNOWAIT) == 0 && !event.si_pid;) {
        if (sigtimedwait(child_signal, NULL, &(struct timespec){0, WATCH_INTERVAL_MS * NS_PER_MS}) >
            0)
            continue;
        error_keep_first(&interruption, progress_report(NULL, 0, 0));
        if (g_get_monotonic_time() > limits.deadline_us)
            trial->outcome = TRIAL_OUT_OF_TIME;
        else if (limits.max_memory && largest_resident_size(pid) > limits.max_memory)
            trial->outcome = TRIAL_OUT_OF_MEMORY;
        if (interruption || trial->outcome != TRIAL_ENDED)
            kill(-pid, SIGKILL);
    }
    kill(-pid, SIGKILL); /* what it has left running would disturb the next trial */
    wait4(pid, &trial->wait_status, 0, &usage);
    trial->cpu_ns = MAX(nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime), 1);
    trial->peak_size = usage.ru_maxrss << 10;
    if (limits.max_memory && trial->peak_size > limits.max_memory)
        trial->outcome = TRIAL_OUT_OF_MEMORY;
    return interruption;
}

struct error *trial_run(char *const *command, char **environment, struct trial_limits limits,
                        struct trial *trial)
{
    *trial = (struct trial){TRIAL_ENDED};
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                        G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    if (passes_input_on() && lseek(STDIN_FILENO, 0, SEEK_SET) == 0)
        flags |= G_SPAWN_CHILD_INHERITS_STDIN;
    sigset_t child_signal;
    sigset_t earlier_mask;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the kernel would discard the exit status */
    sigprocmask(SIG_BLOCK, &child_signal, &earlier_mask);

    malloc_trim(0); /* the kernel counts the pages that the fork copies in the program's peak */
    g_autoptr(GError) failure = NULL;
    pid_t pid = 0;
    int64_t start_us = g_get_monotonic_time();
    struct error *error = g_spawn_async(NULL, (char **)command, environment, flags, prepare_child,
                                        &earlier_mask, &pid, &failure)
                              ? await_end(pid, limits, &child_signal, trial)
                              : error_new("cannot run %s: %s.", command[0], failure->message);
    trial->wall_ns = MAX(g_get_monotonic_time() - start_us, 1) * NS_PER_US;
    sigprocmask(SIG_SETMASK, &earlier_mask, NULL);
    return error;
}

const char *trial_ending(const struct trial *trial)
{
    return WIFSIGNALED(trial->wait_status)
               ? intern_printf("signal %d", WTERMSIG(trial->wait_status))
               : intern_printf("exit status %d", WEXITSTATUS(trial->wait_status));
}
