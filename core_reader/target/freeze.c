/* A dedicated thread does the tracing, because the kernel detaches all tracees when their tracer
 * thread ends. Nothing else can release a tracee that never stopped, or that died meanwhile.
 *
 * Stops are observed with WNOWAIT and never reaped. A pending signal is therefore delivered even if
 * gcwhy is killed, and the exit status of gcwhy's own child stays available. */
#include "core_reader/target/freeze.h"

#include "core_reader/arch/ptrace.h"
#include "core_reader/target/procfs.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    STOP_TIMEOUT_US = 1000000,
    SEIZE_ATTEMPTS = 2,
    FIRST_POLL_US = 10,
    LAST_POLL_US = 2000,
    REAP_INTERVAL_US = 20000,
    RESTART_TIMEOUT_US = 500000,
    EVENT_SHIFT = 8,
    INTERRUPT_STATUS = PTRACE_EVENT_STOP << EVENT_SHIFT | SIGTRAP,
};

struct tracee {
    struct thread thread;
    enum { STOPPING, STOPPED, GONE } state;
    int signal; /* the signal that the thread was about to receive, or 0 */
    struct waiting_call call;
    bool awaits_restart; /* see restart_before_release */
    bool was_restarted;
};

/* A task that target_run_ptrace_task runs on the tracer thread. */
struct ptrace_session {
    struct freeze *freeze;
    pid_t thread;
    ptrace_task *task;
    void *context;
    struct error *error;
};

struct freeze {
    pid_t pid;
    sigset_t earlier_mask;
    struct sigaction earlier_continue_action;
    timer_t waker; /* undoes a SIGSTOP of gcwhy itself */
    bool has_waker;
    GThread *tracer;
    GAsyncQueue *stopped, *released; /* wake the caller and the tracer, once each */
    struct ptrace_session *session;  /* set before the release, or NULL */
    int seized_count;                /* atomic: it grows unless the tracer is blocked */

    /* Only the tracer thread uses these until it has signalled `stopped`. */
    GArray *tracees; /* of struct tracee */
    GHashTable *seen_ids;
    struct error *error;
};

static struct error *explain_refusal(pid_t pid, pid_t id)
{
    struct task_status status;
    if (!procfs_status(id, &status) || !status.tracer)
        return procfs_explain_denial(id);
    struct task_status tracer = {.process = status.tracer};
    procfs_status(status.tracer, &tracer);
    return error_advise(error_new("cannot stop process %d: it is already traced by process %d.",
                                  pid, tracer.process),
                        "Detach that debugger first; if it is GDB, use the gc- commands there.");
}

/* Tries twice: execve gives the main thread's id to another thread, and the first try may fail. */
static bool seize(pid_t id)
{
    for (int attempt = 0; attempt < SEIZE_ATTEMPTS; attempt++)
        if (ptrace(PTRACE_SEIZE, id, NULL, NULL) == 0)
            return true;
    return false;
}

static struct error *seize_new_threads(struct freeze *freeze, bool *found_any)
{
    g_autoptr(GArray) ids = procfs_threads(freeze->pid);
    *found_any = false;
    for (size_t i = 0; i < ids->len; i++) {
        pid_t id = g_array_index(ids, pid_t, i);
        if (!g_hash_table_add(freeze->seen_ids, GINT_TO_POINTER(id)))
            continue;
        *found_any = true; /* even a thread that has ended may have started another */
        if (!seize(id)) {
            if (errno != ESRCH && procfs_is_alive(id))
                return explain_refusal(freeze->pid, id);
            continue;
        }
        struct tracee tracee = {.thread.id = id, .state = STOPPING, .call.number = -1};
        if (HOST_ARCH->find_system_call)
            procfs_waiting_call(id, &tracee.call);
        ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
        g_atomic_int_inc(&freeze->seized_count);
        g_array_append_val(freeze->tracees, tracee);
    }
    return NULL;
}

/* Restarts a call such as epoll_wait, which fails with EINTR after any stop. close is never
 * restarted, since it has already released its descriptor. */
static void restart_interrupted_call(struct tracee *tracee)
{
    const struct thread *thread = &tracee->thread;
    int64_t call = thread->registers.system_call;
    if (call < 0 || call == SYS_close || (int64_t)thread->registers.result != -EINTR)
        return;
    tracee->awaits_restart = HOST_ARCH->find_system_call;
    if (!tracee->awaits_restart)
        ptrace_restart_call(thread->id, &tracee->call);
}

/* A kernel that has forgotten the call cannot cancel its restart if a signal handler runs, and the
 * program may rely on EINTR then. So the restart waits until it is known whether one will. */
static void restart_before_release(struct tracee *tracee)
{
    struct task_status status;
    uint64_t arrived = tracee->signal ? UINT64_C(1) << (tracee->signal - 1) : 0;
    if (tracee->awaits_restart && procfs_status(tracee->thread.id, &status) &&
        !((status.due_signals | arrived) & status.caught_signals))
        tracee->was_restarted = ptrace_restart_call(tracee->thread.id, &tracee->call);
    tracee->awaits_restart = false;
}

/* What happened to a thread, as a CLD_ code; 0 for nothing yet. */
static int peek(pid_t id, int *status)
{
    siginfo_t event = {0};
    if (waitid(P_PID, id, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return CLD_EXITED;
    *status = event.si_status;
    return event.si_pid ? event.si_code : 0;
}

static void poll_tracee(struct tracee *tracee, pid_t pid)
{
    pid_t id = tracee->thread.id;
    int status = 0;
    int event = peek(id, &status);
    if (event == 0) {
        /* The end of a main thread is not reported while others live. */
        if (id == pid && !procfs_is_alive(id))
            tracee->state = GONE;
        return;
    }
    if (!ptrace_read_registers(id, &tracee->thread.registers)) {
        if (event != CLD_TRAPPED && event != CLD_STOPPED)
            tracee->state = GONE;
        return;
    }
    tracee->state = STOPPED;
    if (event == CLD_TRAPPED && status >> EVENT_SHIFT == 0)
        tracee->signal = status;
    /* In any other stop, job control interrupted the call, so EINTR is the right result. */
    if (tracee->signal || status == INTERRUPT_STATUS)
        restart_interrupted_call(tracee);
}

/* Returns a thread that has not stopped yet, or 0. */
static pid_t poll_tracees(struct freeze *freeze)
{
    pid_t straggler = 0;
    for (size_t i = 0; i < freeze->tracees->len; i++) {
        struct tracee *tracee = &g_array_index(freeze->tracees, struct tracee, i);
        if (tracee->state == STOPPING)
            poll_tracee(tracee, freeze->pid);
        if (tracee->state == STOPPING)
            straggler = tracee->thread.id;
    }
    return straggler;
}

static struct error *wait_for_stops(struct freeze *freeze, int64_t deadline)
{
    for (gulong delay = FIRST_POLL_US;; delay = MIN(delay * 2, LAST_POLL_US)) {
        pid_t straggler = poll_tracees(freeze);
        if (!straggler)
            return NULL;
        if (g_get_monotonic_time() > deadline)
            return error_advise(error_new("thread %d of process %d did not stop within a second: "
                                          "it is probably in uninterruptible sleep.",
                                          straggler, freeze->pid),
                                "The process runs on. Try again when that thread has woken.");
        g_usleep(delay);
    }
}

static struct error *stop_all(struct freeze *freeze)
{
    int64_t deadline = g_get_monotonic_time() + STOP_TIMEOUT_US;
    for (bool found_any = true; found_any;) {
        /* Threads seized before a refusal must stop too, so that their calls are restarted. */
        CLEANUP(error) struct error *refusal = seize_new_threads(freeze, &found_any);
        CLEANUP(error) struct error *timeout = wait_for_stops(freeze, deadline);
        if (refusal || timeout)
            return refusal ? g_steal_pointer(&refusal) : g_steal_pointer(&timeout);
    }
    return NULL;
}

static void release_all_but(struct freeze *freeze, pid_t kept)
{
    for (size_t i = 0; i < freeze->tracees->len; i++) {
        struct tracee *tracee = &g_array_index(freeze->tracees, struct tracee, i);
        if (tracee->state != STOPPED || tracee->thread.id == kept)
            continue;
        restart_before_release(tracee);
        ptrace(PTRACE_DETACH, tracee->thread.id, NULL, (long)tracee->signal);
        tracee->state = GONE;
    }
}

void ptrace_session_release_others(struct ptrace_session *session)
{
    release_all_but(session->freeze, session->thread);
}

static void *trace(void *argument)
{
    struct freeze *freeze = argument;
    freeze->error = stop_all(freeze);
    g_async_queue_push(freeze->stopped, freeze);
    g_async_queue_pop(freeze->released);
    struct ptrace_session *session = freeze->session;
    for (size_t i = 0; session && i < freeze->tracees->len; i++) {
        struct tracee *tracee = &g_array_index(freeze->tracees, struct tracee, i);
        if (tracee->thread.id == session->thread)
            restart_before_release(tracee);
    }
    if (session)
        session->error = session->task(session->thread, session, session->context);
    /* The task may leave its thread in any state, but the end of the tracer thread detaches it. */
    release_all_but(freeze, session ? session->thread : 0);
    return NULL;
}

/* A thread in execve waits until its killed siblings are reaped, and meanwhile holds the lock that
 * PTRACE_SEIZE needs. Only the tracing process can reap them and end that deadlock. */
static void collect_dead_threads(pid_t pid)
{
    g_autoptr(GArray) ids = procfs_threads(pid);
    for (size_t i = 0; i < ids->len; i++) {
        pid_t id = g_array_index(ids, pid_t, i);
        if (id != pid && !procfs_is_alive(id))
            waitpid(id, NULL, WNOHANG | __WALL);
    }
}

/* The tracer thread blocks all signals. The caller blocks those that would suspend gcwhy, since the
 * process would stay stopped for as long. */
static void start_tracer(struct freeze *freeze)
{
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, &freeze->earlier_mask);
    freeze->tracer = g_thread_new("tracer", trace, freeze);
    mask = freeze->earlier_mask;
    sigaddset(&mask, SIGTSTP);
    sigaddset(&mask, SIGTTIN);
    sigaddset(&mask, SIGTTOU);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

/* SIGSTOP cannot be blocked, so a timer sends gcwhy SIGCONT. The signal needs a handler, or the
 * kernel stops the timer. */
static void start_waker(struct freeze *freeze)
{
    static const struct timespec interval = {.tv_nsec = 200000000};
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
              &freeze->earlier_continue_action);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    freeze->has_waker = timer_create(CLOCK_MONOTONIC, &event, &freeze->waker) == 0;
    if (freeze->has_waker)
        timer_settime(freeze->waker, 0, &(struct itimerspec){interval, interval}, NULL);
}

struct error *freeze_create(pid_t pid, GArray *threads, struct freeze **freeze)
{
    struct freeze *created = g_new0(struct freeze, 1);
    created->pid = pid;
    created->stopped = g_async_queue_new();
    created->released = g_async_queue_new();
    created->tracees = g_array_new(false, false, sizeof(struct tracee));
    created->seen_ids = g_hash_table_new(NULL, NULL);
    start_waker(created);
    start_tracer(created);
    for (int earlier = 0; !g_async_queue_timeout_pop(created->stopped, REAP_INTERVAL_US);) {
        int seized = g_atomic_int_get(&created->seized_count);
        if (seized == earlier)
            collect_dead_threads(pid);
        earlier = seized;
    }

    struct error *error = created->error;
    if (error) {
        freeze_destroy(created);
        return error;
    }
    for (size_t i = 0; i < created->tracees->len; i++) {
        const struct tracee *tracee = &g_array_index(created->tracees, struct tracee, i);
        if (tracee->state == STOPPED)
            g_array_append_val(threads, tracee->thread);
    }
    *freeze = created;
    return NULL;
}

/* Such a call can be restarted only if it was seen before the stop, so the next stop must not come
 * while a thread is on its way back into it. */
static void await_restarted_calls(struct freeze *freeze)
{
    int64_t deadline = g_get_monotonic_time() + RESTART_TIMEOUT_US;
    for (size_t i = 0; i < freeze->tracees->len; i++) {
        struct tracee *tracee = &g_array_index(freeze->tracees, struct tracee, i);
        while (tracee->was_restarted && !procfs_waiting_call(tracee->thread.id, &tracee->call) &&
               g_get_monotonic_time() < deadline)
            g_usleep(LAST_POLL_US);
    }
}

void freeze_destroy(struct freeze *freeze)
{
    g_async_queue_push(freeze->released, freeze);
    g_thread_join(freeze->tracer);
    await_restarted_calls(freeze);
    if (freeze->has_waker)
        timer_delete(freeze->waker);
    sigaction(SIGCONT, &freeze->earlier_continue_action, NULL);
    pthread_sigmask(SIG_SETMASK, &freeze->earlier_mask, NULL);
    g_hash_table_unref(freeze->seen_ids);
    g_array_unref(freeze->tracees);
    g_async_queue_unref(freeze->released);
    g_async_queue_unref(freeze->stopped);
    g_free(freeze);
}

struct error *freeze_run_task(struct freeze *freeze, pid_t thread, ptrace_task *task, void *context)
{
    struct ptrace_session session = {freeze, thread, task, context};
    freeze->session = &session;
    freeze_destroy(freeze);
    return session.error;
}
