/* Each step leaves the thread in a state from which it goes on correctly without us. As in
 * freeze.c, stops are only peeked at, so that a signal that was about to be delivered still is.
 *
 * The kernel's own return from the frame would make a sleep start over, and lose the wake-up from
 * a signal that came meanwhile. So while we live, we restore the registers in its place. */
#include "inspector/process/remote_call.h"

#include "core_reader/target/instructions.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TIME_LIMIT_US = 5000000,
    /* A thread that spins on a lock makes no system call, so only the time shows that it waits. */
    LONGEST_HOLD_US = 100000,
    POLL_US = 20,
    RED_ZONE = 128,
    SYSCALL_SIZE = 2,
    DIRECTION_FLAG = 0x400,
    SYSCALL_STOP = SIGTRAP | 0x80,
    EVENT_SHIFT = 8,
    INTERRUPT_STOP = PTRACE_EVENT_STOP << EVENT_SHIFT | SIGTRAP,
    /* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only the kernel's own headers have. */
    FIRST_RESTART_CODE = 512,
    LAST_RESTART_CODE = 516,
};

/* The processor's state beyond the plain registers, as XSAVE lays it out. */
enum {
    XSAVE_ALIGNMENT = 64,
    XSAVE_SOFTWARE_BYTES = 464,
    XSAVE_FEATURES = 512,
    XSAVE_LEAST_SIZE = 576,
    XSAVE_MOST_SIZE = 16 << 10,
    XSAVE_LEGACY_FEATURES = 3,
    XSAVE_CPUID_LEAF = 0xd,
    CONTEXT_HAS_XSAVE_AND_SS = 7,
};

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const uint8_t SIGNAL_RETURN[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};

/* They wait for the end of the call, since a handler should find the thread where it was. Faults
 * cannot wait, and libraries use the other signals to get an answer from every thread. */
static const int DEFERRED_SIGNALS[] = {SIGHUP,  SIGINT,  SIGQUIT,   SIGUSR1, SIGUSR2,  SIGPIPE,
                                       SIGALRM, SIGTERM, SIGCHLD,   SIGCONT, SIGTSTP,  SIGTTIN,
                                       SIGTTOU, SIGURG,  SIGVTALRM, SIGPROF, SIGWINCH, SIGIO};

struct borrowed {
    pid_t id;
    int memory; /* /proc/PID/mem, which unlike process_vm_writev makes a stack grow */
    int64_t start_time;
    struct loan *held_threads; /* the others, if they are to be released when this one waits */
    struct user_regs_struct registers;
    uint64_t signal_mask;
    int saved_errno;
    address saved_dlerror;
    struct iovec extended;
    uint8_t extended_bytes[XSAVE_MOST_SIZE];
};

static address find_signal_return(struct target *target)
{
    enum { DISTANCE = 1024 }; /* it is defined just before this function */
    struct symbol neighbour;
    uint8_t code[2 * DISTANCE];
    const uint8_t *found = NULL;
    if (target_symbol(target, "__libc_sigaction", &neighbour) &&
        succeeded(target_read(target, neighbour.start - DISTANCE, code, sizeof code)))
        found = memmem(code, sizeof code, SIGNAL_RETURN, sizeof SIGNAL_RETURN);
    return found ? neighbour.start - DISTANCE + (address)(found - code) : 0;
}

/* The offset of the first thread-local variable that a function uses, or 0. The function loads it
 * from the global offset table, where it is the only kind of entry that is negative. */
static int64_t find_thread_local(struct target *target, const char *function)
{
    g_autoptr(GArray) code = instructions_of(target, function);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        int64_t offset = (int64_t)target_peek_word(target, each->target);
        if (each->operation == OP_LOAD && offset < 0)
            return offset;
    }
    return 0;
}

struct error *call_inspect_c_library(struct target *target, struct c_library *c_library)
{
    *c_library = (struct c_library){find_signal_return(target),
                                    find_thread_local(target, "__errno_location"),
                                    find_thread_local(target, "dlerror")};
    if (!c_library->signal_return || !c_library->errno_offset)
        return error_new("its C library is not built as gcwhy expects.");
    return NULL;
}

static bool will_restart(int64_t system_call, uint64_t result)
{
    int64_t code = -(int64_t)result;
    return system_call >= 0 && code >= FIRST_RESTART_CODE && code <= LAST_RESTART_CODE;
}

/* After an earlier stop, a sleep is in restart_syscall. Its arguments are still in place, and the C
 * library loads the number of the original call just before making it. */
static int64_t restarted_system_call(struct target *target, address pc)
{
    enum { MOVE_TO_EAX = 0xb8 };
    struct __attribute__((packed)) {
        uint8_t opcode;
        uint32_t number;
    } move = {0};
    target_peek(target, pc - SYSCALL_SIZE - sizeof move, &move, sizeof move);
    bool is_sleep = move.number == SYS_clock_nanosleep || move.number == SYS_nanosleep ||
                    move.number == SYS_poll || move.number == SYS_futex;
    return move.opcode == MOVE_TO_EAX && is_sleep ? move.number : SYS_restart_syscall;
}

int64_t interrupted_system_call(struct target *target, const struct thread *thread)
{
    const struct registers *stopped = &thread->registers;
    if (!will_restart(stopped->system_call, stopped->result) && (int64_t)stopped->result != -EINTR)
        return -1;
    return stopped->system_call == SYS_restart_syscall ? restarted_system_call(target, stopped->pc)
                                                       : stopped->system_call;
}

static struct error *lost_thread(const struct borrowed *thread)
{
    return error_new("its thread %d ended meanwhile.", thread->id);
}

static void release_held_threads(struct borrowed *thread)
{
    g_clear_pointer(&thread->held_threads, loan_release_other_threads);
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
    off_t at = (off_t)thread->registers.fs_base + offset;
    return !offset || pread(thread->memory, value, size, at) == (ssize_t)size;
}

static bool write_thread_local(const struct borrowed *thread, int64_t offset, const void *value,
                               size_t size)
{
    off_t at = (off_t)thread->registers.fs_base + offset;
    return !offset || pwrite(thread->memory, value, size, at) == (ssize_t)size;
}

static bool save(struct borrowed *thread, const struct c_library *c_library)
{
    thread->extended = (struct iovec){thread->extended_bytes, sizeof thread->extended_bytes};
    return ptrace(PTRACE_GETREGS, thread->id, NULL, &thread->registers) == 0 &&
           ptrace(PTRACE_GETSIGMASK, thread->id, sizeof(uint64_t), &thread->signal_mask) == 0 &&
           ptrace(PTRACE_GETREGSET, thread->id, NT_X86_XSTATE, &thread->extended) == 0 &&
           read_thread_local(thread, c_library->errno_offset, &thread->saved_errno, sizeof(int)) &&
           read_thread_local(thread, c_library->dlerror_offset, &thread->saved_dlerror,
                             sizeof(address));
}

static bool restore(struct borrowed *thread, const struct c_library *c_library)
{
    return write_thread_local(thread, c_library->errno_offset, &thread->saved_errno, sizeof(int)) &&
           write_thread_local(thread, c_library->dlerror_offset, &thread->saved_dlerror,
                              sizeof(address)) &&
           ptrace(PTRACE_SETREGSET, thread->id, NT_X86_XSTATE, &thread->extended) == 0 &&
           ptrace(PTRACE_SETSIGMASK, thread->id, sizeof(uint64_t), &thread->signal_mask) == 0 &&
           ptrace(PTRACE_SETREGS, thread->id, NULL, &thread->registers) == 0;
}

/* The state as a signal frame has it. The kernel ignores one that is larger than the thread needs,
 * and ptrace gives the largest that there can be. */
static GByteArray *frame_extended_state(const struct borrowed *thread)
{
    uint64_t features = 0;
    memcpy(&features, thread->extended_bytes + XSAVE_FEATURES, sizeof features);
    uint32_t size = XSAVE_LEAST_SIZE;
    for (unsigned bit = 2; bit < 64; bit++) {
        unsigned part[4] = {0}; /* its size, its offset, and two more */
        if (features >> bit & 1)
            __get_cpuid_count(XSAVE_CPUID_LEAF, bit, &part[0], &part[1], &part[2], &part[3]);
        size = MAX(size, part[1] + part[0]);
    }
    GByteArray *state = g_byte_array_append(g_byte_array_new(), thread->extended_bytes, size);
    struct _fpx_sw_bytes description = {FP_XSTATE_MAGIC1, size + FP_XSTATE_MAGIC2_SIZE,
                                        features | XSAVE_LEGACY_FEATURES, size};
    memcpy(state->data + XSAVE_SOFTWARE_BYTES, &description, sizeof description);
    return g_byte_array_append(state, (uint8_t *)&(uint32_t){FP_XSTATE_MAGIC2}, sizeof(uint32_t));
}

/* Its alternate signal stack is invalid, so the kernel keeps the thread's own. */
static ucontext_t frame_context(const struct borrowed *thread, const struct call *call,
                                address extended_state)
{
    enum { SS_SHIFT = 48 };
    struct user_regs_struct from = thread->registers;
    if (will_restart((int64_t)from.orig_rax, from.rax)) {
        from.rip -= SYSCALL_SIZE;
        from.rax = (uint64_t)call->system_call; /* restart_syscall fails after a signal frame */
    }
    const uint64_t in_order[] = {from.r8,  from.r9,  from.r10, from.r11, from.r12, from.r13,
                                 from.r14, from.r15, from.rdi, from.rsi, from.rbp, from.rbx,
                                 from.rdx, from.rax, from.rcx, from.rsp, from.rip, from.eflags};
    ucontext_t context = {.uc_flags = CONTEXT_HAS_XSAVE_AND_SS, .uc_stack.ss_flags = -1};
    memcpy(context.uc_mcontext.gregs, in_order, sizeof in_order);
    context.uc_mcontext.gregs[REG_CSGSFS] = (greg_t)(from.cs | from.ss << SS_SHIFT);
    context.uc_mcontext.fpregs = (fpregset_t)extended_state;
    memcpy(&context.uc_sigmask, &thread->signal_mask, sizeof thread->signal_mask);
    return context;
}

struct stack {
    int memory;
    address top;
    bool has_failed;
};

static address push(struct stack *stack, const void *bytes, size_t size, size_t alignment)
{
    stack->top = (stack->top - size) & -(address)alignment;
    stack->has_failed |= pwrite(stack->memory, bytes, size, (off_t)stack->top) != (ssize_t)size;
    return stack->top;
}

/* Writes below the thread's stack, and gives the registers with which to enter the function. */
static struct error *write_frame(const struct borrowed *thread, const struct call *call,
                                 struct user_regs_struct *entry)
{
    struct stack stack = {thread->memory, call->stack - RED_ZONE};
    g_autoptr(GByteArray) state = frame_extended_state(thread);
    ucontext_t context =
        frame_context(thread, call, push(&stack, state->data, state->len, XSAVE_ALIGNMENT));
    *entry = thread->registers;
    entry->rdi = push(&stack, call->data, call->size, sizeof(uint64_t));
    entry->rsi = call->number;
    push(&stack, &context, sizeof context, 2 * sizeof(uint64_t));
    entry->rsp = push(&stack, &call->c_library.signal_return, sizeof(address), sizeof(address));
    entry->rip = call->function;
    entry->orig_rax = UINT64_MAX; /* so that the kernel restarts nothing */
    entry->eflags &= ~(uint64_t)DIRECTION_FLAG;
    return stack.has_failed ? error_new("cannot write to the stack of its thread %d.", thread->id)
                            : NULL;
}

static uint64_t signal_bit(int number)
{
    return number ? UINT64_C(1) << (number - 1) : 0;
}

/* A message that the program has yet to fetch with dlerror is hidden, or dlopen would free it. */
static bool enter(const struct borrowed *thread, const struct call *call,
                  const struct user_regs_struct *entry)
{
    uint64_t deferred = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(DEFERRED_SIGNALS); i++)
        deferred |= signal_bit(DEFERRED_SIGNALS[i]);
    deferred &= ~signal_bit(call->open_signals[0]) & ~signal_bit(call->open_signals[1]);
    uint64_t mask = thread->signal_mask | deferred;
    return ptrace(PTRACE_SETOPTIONS, thread->id, NULL, PTRACE_O_TRACESYSGOOD) == 0 &&
           ptrace(PTRACE_SETREGS, thread->id, NULL, entry) == 0 &&
           ptrace(PTRACE_SETSIGMASK, thread->id, sizeof mask, &mask) == 0 &&
           write_thread_local(thread, call->c_library.dlerror_offset, &(address){0},
                              sizeof(address));
}

/* How a lock of the C library or of an allocator waits for its holder. */
static bool is_wait_for_lock(uint64_t system_call)
{
    return system_call == SYS_futex || system_call == SYS_sched_yield ||
           system_call == SYS_nanosleep || system_call == SYS_clock_nanosleep;
}

/* Runs the thread until it is about to return through our frame. */
static struct error *await_return(struct borrowed *thread, address frame,
                                  struct user_regs_struct *registers)
{
    for (int status = SYSCALL_STOP;;) {
        bool is_signal = status != SYSCALL_STOP && status >> EVENT_SHIFT == 0;
        ptrace(PTRACE_SYSCALL, thread->id, NULL, (long)(is_signal ? status : 0));
        TRY(await_stop(thread, &status));
        if (status != SYSCALL_STOP || ptrace(PTRACE_GETREGS, thread->id, NULL, registers) != 0)
            continue;
        if (registers->orig_rax == SYS_rt_sigreturn && registers->rsp == frame)
            return NULL;
        if (is_wait_for_lock(registers->orig_rax) ||
            g_get_monotonic_time() - thread->start_time > LONGEST_HOLD_US)
            release_held_threads(thread);
    }
}

/* Gets it to the kind of stop that it was in, with its return through the frame still ahead. A
 * seccomp filter may kill for a call that is skipped, so a harmless one takes its place. */
static struct error *put_off_return(struct borrowed *thread, struct user_regs_struct *registers)
{
    registers->orig_rax = SYS_getpid;
    registers->rip -= sizeof SIGNAL_RETURN;
    if (ptrace(PTRACE_SETREGS, thread->id, NULL, registers) != 0 ||
        ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL) != 0 ||
        ptrace(PTRACE_CONT, thread->id, NULL, NULL) != 0)
        return lost_thread(thread);
    return await_stop(thread, &(int){0});
}

static struct error *make_call(struct borrowed *thread, const struct call *call)
{
    int status = 0;
    TRY(await_stop(thread, &status));
    if (status != INTERRUPT_STOP)
        return NULL;
    if (!save(thread, &call->c_library))
        return error_new("cannot read the state of its thread %d: %s.", thread->id,
                         g_strerror(errno));
    struct user_regs_struct registers = {0};
    TRY(write_frame(thread, call, &registers));
    if (!enter(thread, call, &registers))
        return lost_thread(thread);
    TRY(await_return(thread, registers.rsp + sizeof(address), &registers));
    TRY(put_off_return(thread, &registers));
    return restore(thread, &call->c_library) ? NULL : lost_thread(thread);
}

struct error *call_in_thread(pid_t thread, struct loan *loan, void *context)
{
    const struct call *call = context;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", thread);
    g_autofree struct borrowed *borrowed = g_new(struct borrowed, 1);
    *borrowed = (struct borrowed){.id = thread,
                                  .memory = open(path, O_RDWR | O_CLOEXEC),
                                  .start_time = g_get_monotonic_time(),
                                  .held_threads = call->takes_locks ? loan : NULL};
    if (borrowed->memory < 0)
        return error_new("cannot open %s: %s.", path, g_strerror(errno));
    struct error *error = make_call(borrowed, call);
    close(borrowed->memory);
    return error;
}
