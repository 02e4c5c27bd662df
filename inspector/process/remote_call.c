/* After each step here, the thread goes on correctly even if gcwhy dies. Stops are awaited with
 * WNOWAIT, so that a signal that was about to be delivered still is.
 *
 * If the thread returned through its signal frame, a sleep would start over, and the wake-up from a
 * signal that came meanwhile would be lost. So gcwhy restores the registers itself when it can. */
#include "inspector/process/remote_call.h"

#include "core_reader/arch/ptrace.h"
#include "core_reader/target/instructions.h"
#include "core_reader/target/procfs.h"
#include "inspector/process/arch/call_frame.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TIME_LIMIT_US = 5000000,
    /* A thread that spins on a lock makes no system call, so only the time shows that it waits. */
    LONGEST_HOLD_US = 100000,
    POLL_US = 20,
    SYSCALL_STOP = SIGTRAP | 0x80,
    EVENT_SHIFT = 8,
    INTERRUPT_STOP = PTRACE_EVENT_STOP << EVENT_SHIFT | SIGTRAP,
};

/* These signals are blocked during the call, since a handler should find the thread where it was.
 * Faults cannot be blocked, and libraries use the other signals to reach every thread. */
static const int DEFERRED_SIGNALS[] = {SIGHUP,  SIGINT,  SIGQUIT,   SIGUSR1, SIGUSR2,  SIGPIPE,
                                       SIGALRM, SIGTERM, SIGCHLD,   SIGCONT, SIGTSTP,  SIGTTIN,
                                       SIGTTOU, SIGURG,  SIGVTALRM, SIGPROF, SIGWINCH, SIGIO};

struct borrowed {
    pid_t id;
    int memory; /* /proc/PID/mem, which unlike process_vm_writev makes a stack grow */
    int64_t start_time;
    struct ptrace_session *held_threads; /* to release when this thread waits */
    struct saved_registers *saved;
    address thread_pointer;
    uint64_t signal_mask;
    int saved_errno;
    address saved_dlerror;
};

static address find_signal_return_in(struct target *target, struct range range)
{
    size_t size = range.end - range.start;
    g_autofree uint8_t *code = g_malloc(size);
    const uint8_t *found = NULL;
    if (succeeded(target_read(target, range.start, code, size)))
        found = memmem(code, size, HOST_ARCH->signal_return.bytes, HOST_ARCH->signal_return.size);
    return found ? range.start + (address)(found - code) : 0;
}

/* glibc defines that code just before __libc_sigaction, unless the kernel has it in the vDSO. */
static address find_signal_return(struct target *target)
{
    enum { DISTANCE = 1024 };
    struct symbol neighbour;
    const struct mapping *vdso = target_mapping_named(target, "[vdso]");
    address found = 0;
    if (target_symbol(target, "__libc_sigaction", &neighbour) ||
        target_symbol(target, "__sigaction", &neighbour)) /* its neighbour, before glibc 2.34 */
        found = find_signal_return_in(
            target, (struct range){neighbour.start - DISTANCE, neighbour.start + DISTANCE});
    if (!found && vdso)
        found = find_signal_return_in(target, (struct range){vdso->start, vdso->end});
    return found;
}

/* The offset of the first thread-local variable that a function uses, or 0. The function loads it
 * from the global offset table. */
static int64_t find_thread_local(struct target *target, const char *function)
{
    g_autoptr(GArray) code = instructions_of(target, function);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        int64_t offset = (int64_t)target_peek_word(target, each->target);
        if (each->operation == OP_LOAD && is_thread_local_offset(offset))
            return offset;
    }
    return 0;
}

bool has_separate_libdl(struct target *target)
{
    const char *new_in_glibc_2_34 = "_Fork";
    return !target_symbol(target, new_in_glibc_2_34, &(struct symbol){0});
}

struct error *remote_call_inspect_c_library(struct target *target, struct c_library *c_library)
{
    *c_library = (struct c_library){find_signal_return(target),
                                    find_thread_local(target, "__errno_location")};
    /* libdl's dlerror has no thread-local variable, but others that could pass for an offset. */
    if (!has_separate_libdl(target))
        c_library->dlerror_offset = find_thread_local(target, "dlerror");
    if (!c_library->signal_return || !c_library->errno_offset)
        return error_new("its C library is not built as gcwhy expects.");
    return NULL;
}

bool is_sleep(int64_t system_call)
{
    return system_call == SYS_nanosleep || system_call == SYS_clock_nanosleep ||
           system_call == SYS_futex;
}

address remote_stack_push(struct remote_stack *stack, const void *bytes, size_t size,
                          size_t alignment)
{
    stack->top = (stack->top - size) & -(address)alignment;
    stack->has_failed |= pwrite(stack->memory, bytes, size, (off_t)stack->top) != (ssize_t)size;
    return stack->top;
}

static struct error *lost_thread(const struct borrowed *thread)
{
    return error_new("its thread %d ended meanwhile.", thread->id);
}

static void release_held_threads(struct borrowed *thread)
{
    g_clear_pointer(&thread->held_threads, ptrace_session_release_others);
}

static struct error *await_stop(struct borrowed *thread, int *status)
{
    for (siginfo_t event = {0};; g_usleep(POLL_US)) {
        if (waitid(P_PID, thread->id, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return lost_thread(thread);
        *status = event.si_status;
        if (event.si_pid)
            return event.si_code == CLD_TRAPPED ? NULL : lost_thread(thread);
        int64_t elapsed = g_get_monotonic_time() - thread->start_time;
        if (elapsed > LONGEST_HOLD_US)
            release_held_threads(thread);
        if (elapsed > TIME_LIMIT_US)
            return error_advise(
                error_new("its thread %d is taking over %d s to load the recorder.", thread->id,
                          TIME_LIMIT_US / 1000000),
                "The thread goes back to its work when it is done. Try again then.");
    }
}

/* An offset of 0 stands for a variable that was not found. */
static bool read_thread_local(const struct borrowed *thread, int64_t offset, void *value,
                              size_t size)
{
    off_t at = (off_t)thread->thread_pointer + offset;
    return !offset || pread(thread->memory, value, size, at) == (ssize_t)size;
}

static bool write_thread_local(const struct borrowed *thread, int64_t offset, const void *value,
                               size_t size)
{
    off_t at = (off_t)thread->thread_pointer + offset;
    return !offset || pwrite(thread->memory, value, size, at) == (ssize_t)size;
}

static bool save(struct borrowed *thread, const struct c_library *c_library)
{
    struct registers registers = {0};
    bool has_registers = ptrace_read_registers(thread->id, &registers);
    thread->thread_pointer = registers.thread_pointer;
    thread->saved = registers_save(thread->id);
    return has_registers && thread->saved &&
           ptrace(PTRACE_GETSIGMASK, thread->id, sizeof(uint64_t), &thread->signal_mask) == 0 &&
           read_thread_local(thread, c_library->errno_offset, &thread->saved_errno, sizeof(int)) &&
           read_thread_local(thread, c_library->dlerror_offset, &thread->saved_dlerror,
                             sizeof(address));
}

static bool restore(struct borrowed *thread, const struct c_library *c_library)
{
    return write_thread_local(thread, c_library->errno_offset, &thread->saved_errno, sizeof(int)) &&
           write_thread_local(thread, c_library->dlerror_offset, &thread->saved_dlerror,
                              sizeof(address)) &&
           ptrace(PTRACE_SETSIGMASK, thread->id, sizeof(uint64_t), &thread->signal_mask) == 0 &&
           registers_restore(thread->id, thread->saved);
}

static uint64_t signal_bit(int number)
{
    return number ? UINT64_C(1) << (number - 1) : 0;
}

/* Blocks signals, and hides a message that is waiting in dlerror, which dlopen would free. */
static bool shield(const struct borrowed *thread, const struct remote_call *call)
{
    uint64_t deferred = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(DEFERRED_SIGNALS); i++)
        deferred |= signal_bit(DEFERRED_SIGNALS[i]);
    deferred &= ~signal_bit(call->unblocked_signals[0]) & ~signal_bit(call->unblocked_signals[1]);
    uint64_t mask = thread->signal_mask | deferred;
    return ptrace(PTRACE_SETSIGMASK, thread->id, sizeof mask, &mask) == 0 &&
           write_thread_local(thread, call->c_library.dlerror_offset, &(address){0},
                              sizeof(address));
}

/* How a lock of the C library or of an allocator waits for its holder. */
static bool is_wait_for_lock(int64_t system_call)
{
    return is_sleep(system_call) || system_call == SYS_sched_yield;
}

/* Runs the thread until it is about to return through our frame. */
static struct error *await_return(struct borrowed *thread, address frame)
{
    struct registers registers;
    for (int status = SYSCALL_STOP;;) {
        bool is_signal = status != SYSCALL_STOP && status >> EVENT_SHIFT == 0;
        ptrace(PTRACE_SYSCALL, thread->id, NULL, (long)(is_signal ? status : 0));
        TRY(await_stop(thread, &status));
        if (status != SYSCALL_STOP || !ptrace_read_registers(thread->id, &registers))
            continue;
        if (registers.system_call == SYS_rt_sigreturn && registers.sp == frame)
            return NULL;
        if (is_wait_for_lock(registers.system_call) ||
            g_get_monotonic_time() - thread->start_time > LONGEST_HOLD_US)
            release_held_threads(thread);
    }
}

/* Takes the thread from the entry of a system call to the kind of stop that it was borrowed in. */
static struct error *interrupt_system_call(struct borrowed *thread, int *status)
{
    if (ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL) != 0 ||
        ptrace(PTRACE_CONT, thread->id, NULL, NULL) != 0)
        return lost_thread(thread);
    return await_stop(thread, status);
}

/* Lets the kernel restart a sleep, and interrupts that at once. The thread's registers then ask for
 * restart_syscall, so the sleep will not start over after our call. */
static struct error *keep_rest_of_sleep(struct borrowed *thread, int *status)
{
    ptrace(PTRACE_SYSCALL, thread->id, NULL, NULL);
    TRY(await_stop(thread, status));
    return *status == SYSCALL_STOP ? interrupt_system_call(thread, status) : NULL;
}

/* A handler that ran before a rewound system call would not wake the thread from it. So a signal
 * that came during our call is blocked for a moment longer, which has the kernel queue it again.
 * Only that signal stays blocked if gcwhy dies in this moment. */
static struct error *enter_system_call(struct borrowed *thread)
{
    uint64_t mask = thread->signal_mask;
    struct error *error = NULL;
    for (int status = 0;;) {
        ptrace(PTRACE_SYSCALL, thread->id, NULL, (long)status);
        error = await_stop(thread, &status);
        if (error || status == SYSCALL_STOP || status == SIGSTOP || status >> EVENT_SHIFT)
            break;
        mask |= signal_bit(status);
        ptrace(PTRACE_SETSIGMASK, thread->id, sizeof mask, &mask);
    }
    ptrace(PTRACE_SETSIGMASK, thread->id, sizeof mask, &thread->signal_mask);
    return error;
}

static struct error *make_call(struct borrowed *thread, const struct remote_call *call)
{
    int status = 0;
    TRY(await_stop(thread, &status));
    if (ptrace(PTRACE_SETOPTIONS, thread->id, NULL, PTRACE_O_TRACESYSGOOD) != 0)
        return lost_thread(thread);
    if (status == INTERRUPT_STOP && is_sleep(call->system_call) &&
        is_rewound_to_system_call(thread->id))
        TRY(keep_rest_of_sleep(thread, &status));
    if (status != INTERRUPT_STOP)
        return NULL;
    if (!save(thread, &call->c_library))
        return error_new("cannot read the state of its thread %d: %s.", thread->id,
                         g_strerror(errno));
    address frame =
        call_frame_enter(thread->id, thread->memory, thread->saved, thread->signal_mask, call);
    if (!frame)
        return error_new("cannot write to the stack of its thread %d.", thread->id);
    if (!shield(thread, call))
        return lost_thread(thread);
    TRY(await_return(thread, frame));
    if (!call_frame_postpone_return(thread->id))
        return lost_thread(thread);
    TRY(interrupt_system_call(thread, &status));
    if (!restore(thread, &call->c_library))
        return lost_thread(thread);
    /* Detaching at the entry of epoll_wait makes it fail, so that is only for a due signal. */
    struct task_status now = {0};
    bool must_wake = is_rewound_to_system_call(thread->id) && procfs_status(thread->id, &now) &&
                     now.due_signals & now.caught_signals;
    return must_wake ? enter_system_call(thread) : NULL;
}

struct error *remote_call_run(pid_t thread, struct ptrace_session *session, void *context)
{
    const struct remote_call *call = context;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", thread);
    struct borrowed borrowed = {.id = thread,
                                .memory = open(path, O_RDWR | O_CLOEXEC),
                                .start_time = g_get_monotonic_time(),
                                .held_threads = call->takes_locks ? session : NULL};
    if (borrowed.memory < 0)
        return error_new("cannot open %s: %s.", path, g_strerror(errno));
    struct error *error = make_call(&borrowed, call);
    close(borrowed.memory);
    g_free(borrowed.saved);
    return error;
}
