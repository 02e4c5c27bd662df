#include "inspector/process/arch/call_frame.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { SYSCALL_SIZE = 2, DIRECTION_FLAG = 0x400 };

/* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only the kernel's own headers have. */
enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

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

struct saved_registers {
    struct user_regs_struct general;
    struct iovec extended;
    uint8_t extended_bytes[XSAVE_MOST_SIZE];
};

struct saved_registers *registers_save(pid_t thread)
{
    g_autofree struct saved_registers *saved = g_new(struct saved_registers, 1);
    saved->extended = (struct iovec){saved->extended_bytes, sizeof saved->extended_bytes};
    bool is_saved = ptrace(PTRACE_GETREGS, thread, NULL, &saved->general) == 0 &&
                    ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &saved->extended) == 0;
    return is_saved ? g_steal_pointer(&saved) : NULL;
}

bool registers_restore(pid_t thread, const struct saved_registers *saved)
{
    return ptrace(PTRACE_SETREGSET, thread, NT_X86_XSTATE, &saved->extended) == 0 &&
           ptrace(PTRACE_SETREGS, thread, NULL, &saved->general) == 0;
}

/* The kernel leaves the thread after the call, with a result that says how to restart it. */
bool is_rewound_to_system_call(G_GNUC_UNUSED pid_t thread)
{
    return false;
}

static bool system_call_will_restart(int64_t system_call, uint64_t result)
{
    int64_t code = -(int64_t)result;
    return system_call >= 0 && code >= FIRST_RESTART_CODE && code <= LAST_RESTART_CODE;
}

/* The extended state in the form of a signal frame. ptrace gives the largest state that there can
 * be, but the kernel ignores a frame's state if it is larger than the thread needs. */
static GByteArray *frame_extended_state(const struct saved_registers *saved)
{
    uint64_t features = 0;
    memcpy(&features, saved->extended_bytes + XSAVE_FEATURES, sizeof features);
    uint32_t size = XSAVE_LEAST_SIZE;
    for (unsigned bit = 2; bit < 64; bit++) {
        unsigned part[4] = {0}; /* its size, its offset, and two more */
        if (features >> bit & 1)
            __get_cpuid_count(XSAVE_CPUID_LEAF, bit, &part[0], &part[1], &part[2], &part[3]);
        size = MAX(size, part[1] + part[0]);
    }
    GByteArray *state = g_byte_array_append(g_byte_array_new(), saved->extended_bytes, size);
    struct _fpx_sw_bytes description = {FP_XSTATE_MAGIC1, size + FP_XSTATE_MAGIC2_SIZE,
                                        features | XSAVE_LEGACY_FEATURES, size};
    memcpy(state->data + XSAVE_SOFTWARE_BYTES, &description, sizeof description);
    return g_byte_array_append(state, (uint8_t *)&(uint32_t){FP_XSTATE_MAGIC2}, sizeof(uint32_t));
}

/* The frame names an invalid alternate signal stack, so the kernel keeps the thread's own. */
static ucontext_t frame_context(const struct saved_registers *saved, uint64_t signal_mask,
                                const struct remote_call *call, address extended_state)
{
    enum { SS_SHIFT = 48 };
    struct user_regs_struct from = saved->general;
    if (system_call_will_restart((int64_t)from.orig_rax, from.rax)) {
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
    memcpy(&context.uc_sigmask, &signal_mask, sizeof signal_mask);
    return context;
}

address call_frame_enter(pid_t thread, int memory, const struct saved_registers *saved,
                         uint64_t signal_mask, const struct remote_call *call)
{
    struct remote_stack stack = {memory, call->stack - HOST_ARCH->red_zone};
    g_autoptr(GByteArray) state = frame_extended_state(saved);
    ucontext_t context =
        frame_context(saved, signal_mask, call,
                      remote_stack_push(&stack, state->data, state->len, XSAVE_ALIGNMENT));
    struct user_regs_struct entry = saved->general;
    entry.rdi = remote_stack_push(&stack, call->data, call->size, sizeof(uint64_t));
    entry.rsi = call->number;
    address frame = remote_stack_push(&stack, &context, sizeof context, 2 * sizeof(uint64_t));
    entry.rsp =
        remote_stack_push(&stack, &call->c_library.signal_return, sizeof(address), sizeof(address));
    entry.rip = call->function;
    entry.orig_rax = UINT64_MAX; /* so that the kernel restarts no system call */
    entry.eflags &= ~(uint64_t)DIRECTION_FLAG;
    return !stack.has_failed && ptrace(PTRACE_SETREGS, thread, NULL, &entry) == 0 ? frame : 0;
}

bool call_frame_postpone_return(pid_t thread)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) != 0)
        return false;
    registers.orig_rax = SYS_getpid;
    registers.rip -= HOST_ARCH->signal_return.size;
    return ptrace(PTRACE_SETREGS, thread, NULL, &registers) == 0;
}

/* The C library loads the number of a system call just before making it. */
static int64_t restarted_system_call(struct target *target, address pc)
{
    enum { MOVE_TO_EAX = 0xb8 };
    struct __attribute__((packed)) {
        uint8_t opcode;
        uint32_t number;
    } move = {0};
    target_peek(target, pc - SYSCALL_SIZE - sizeof move, &move, sizeof move);
    bool is_restarted = is_sleep(move.number) || move.number == SYS_poll;
    return move.opcode == MOVE_TO_EAX && is_restarted ? move.number : SYS_restart_syscall;
}

int64_t interrupted_system_call(struct target *target, const struct thread *thread)
{
    const struct registers *stopped = &thread->registers;
    if (!system_call_will_restart(stopped->system_call, stopped->result) &&
        (int64_t)stopped->result != -EINTR)
        return -1;
    return stopped->system_call == SYS_restart_syscall ? restarted_system_call(target, stopped->pc)
                                                       : stopped->system_call;
}

bool is_thread_local_offset(int64_t entry)
{
    return entry < 0;
}

#endif
