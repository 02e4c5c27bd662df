#include "inspector/process/arch/call_frame.h"

#ifdef __aarch64__

#include "core_reader/arch/aarch64/aarch64.h"
#include "core_reader/arch/ptrace.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

enum { STACK_ALIGNMENT = 16, BRANCH_TYPE_BITS = 3 << 10 };

/* The kernel's numbers and layouts, which older headers lack. */
enum {
    SVE_REGISTERS = 0x405,
    STREAMING_REGISTERS = 0x40b,
    MATRIX_REGISTERS = 0x40c,
    CONTROL_STACK_REGISTERS = 0x410,
    SVE_RECORD_MAGIC = 0x53564501,
    SVE_IS_LIVE = 1,
    /* A signal frame has room for vectors of 512 bits, the longest of any processor. */
    LONGEST_VECTOR = 64,
    MOST_SVE_SIZE = 2304,
};

struct scalable_header {
    uint32_t size, max_size;
    uint16_t vector_length, max_vector_length, flags, reserved;
};

struct sve_record {
    uint32_t magic, size;
    uint16_t vector_length, reserved[3];
};

struct saved_registers {
    struct user_regs_struct general;
    struct user_fpsimd_struct vectors;
    struct {
        struct scalable_header header;
        uint8_t bytes[MOST_SVE_SIZE];
    } sve;
};

static bool has_sve(const struct saved_registers *saved)
{
    return saved->sve.header.flags & SVE_IS_LIVE;
}

/* A call from outside would destroy SME's state, and a guarded control stack forbids its return. */
static bool has_unsupported_state(pid_t thread, const struct saved_registers *saved)
{
    struct scalable_header streaming = {0};
    struct scalable_header matrix = {0};
    uint64_t control_stack_features = 0;
    regset_read(thread, STREAMING_REGISTERS, &streaming, sizeof streaming);
    regset_read(thread, MATRIX_REGISTERS, &matrix, sizeof matrix);
    regset_read(thread, CONTROL_STACK_REGISTERS, &control_stack_features,
                sizeof control_stack_features);
    return streaming.flags & SVE_IS_LIVE || matrix.size > sizeof matrix || control_stack_features ||
           (has_sve(saved) && saved->sve.header.vector_length > LONGEST_VECTOR);
}

struct saved_registers *registers_save(pid_t thread)
{
    g_autofree struct saved_registers *saved = g_new0(struct saved_registers, 1);
    regset_read(thread, SVE_REGISTERS, &saved->sve, sizeof saved->sve); /* fails without SVE */
    if (!regset_read(thread, NT_PRSTATUS, &saved->general, sizeof saved->general) ||
        !regset_read(thread, NT_FPREGSET, &saved->vectors, sizeof saved->vectors))
        return NULL;
    bool is_unsupported = has_unsupported_state(thread, saved);
    errno = ENOTSUP;
    return is_unsupported ? NULL : g_steal_pointer(&saved);
}

bool registers_restore(pid_t thread, const struct saved_registers *saved)
{
    return (has_sve(saved)
                ? regset_write(thread, SVE_REGISTERS, &saved->sve, saved->sve.header.size)
                : regset_write(thread, NT_FPREGSET, &saved->vectors, sizeof saved->vectors)) &&
           regset_write(thread, NT_PRSTATUS, &saved->general, sizeof saved->general);
}

bool is_rewound_to_system_call(pid_t thread)
{
    struct user_regs_struct registers;
    return regset_read(thread, NT_PRSTATUS, &registers, sizeof registers) &&
           (uint32_t)ptrace(PTRACE_PEEKTEXT, thread, registers.pc, NULL) == AARCH64_SVC;
}

/* Writes the records that follow the general registers. The zeros after them end the list. */
static void write_vector_records(const struct saved_registers *saved, uint8_t *records)
{
    struct fpsimd_context vectors = {
        {FPSIMD_MAGIC, sizeof vectors}, saved->vectors.fpsr, saved->vectors.fpcr};
    memcpy(vectors.vregs, saved->vectors.vregs, sizeof vectors.vregs);
    records = mempcpy(records, &vectors, sizeof vectors);
    if (!has_sve(saved))
        return;
    /* Both forms have 32 vectors and then 17 predicates, with a bit for each byte of a vector. */
    uint16_t length = saved->sve.header.vector_length;
    uint32_t size = (32U * length + 17U * length / 8 + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
    struct sve_record record = {SVE_RECORD_MAGIC, sizeof record + size, length};
    memcpy(mempcpy(records, &record, sizeof record), saved->sve.bytes, size);
}

struct signal_frame {
    siginfo_t info;
    ucontext_t context;
};

/* The frame names an invalid alternate signal stack, so the kernel keeps the thread's own. */
static struct signal_frame signal_frame(pid_t thread, const struct saved_registers *saved,
                                        uint64_t signal_mask, const struct remote_call *call)
{
    struct signal_frame frame = {.context.uc_stack.ss_flags = -1};
    mcontext_t *machine = &frame.context.uc_mcontext;
    memcpy(machine->regs, saved->general.regs, sizeof machine->regs);
    machine->sp = saved->general.sp;
    machine->pc = saved->general.pc;
    machine->pstate = saved->general.pstate;
    if (machine->regs[X8] == SYS_restart_syscall && is_rewound_to_system_call(thread))
        machine->regs[X8] = (uint64_t)call->system_call; /* the other fails after a signal frame */
    write_vector_records(saved, machine->__reserved);
    memcpy(&frame.context.uc_sigmask, &signal_mask, sizeof signal_mask);
    return frame;
}

address call_frame_enter(pid_t thread, int memory, const struct saved_registers *saved,
                         uint64_t signal_mask, const struct remote_call *call)
{
    struct remote_stack stack = {memory, call->stack};
    struct signal_frame frame = signal_frame(thread, saved, signal_mask, call);
    struct user_regs_struct entry = saved->general;
    entry.regs[X0] = remote_stack_push(&stack, call->data, call->size, sizeof(uint64_t));
    entry.regs[X1] = call->number;
    entry.sp = remote_stack_push(&stack, &frame, sizeof frame, STACK_ALIGNMENT);
    entry.regs[X29] = 0;
    entry.regs[X30] = call->c_library.signal_return;
    entry.pc = call->function; /* the kernel restarts no system call once the pc has changed */
    entry.pstate &= ~(uint64_t)BRANCH_TYPE_BITS;
    return !stack.has_failed && regset_write(thread, NT_PRSTATUS, &entry, sizeof entry) ? entry.sp
                                                                                        : 0;
}

/* rt_sigreturn ignores the pc, so the thread is unharmed if gcwhy dies between the two changes. */
bool call_frame_postpone_return(pid_t thread)
{
    struct user_regs_struct registers;
    if (!regset_read(thread, NT_PRSTATUS, &registers, sizeof registers))
        return false;
    registers.pc -= HOST_ARCH->signal_return.size;
    return regset_write(thread, NT_PRSTATUS, &registers, sizeof registers) &&
           regset_write(thread, NT_ARM_SYSTEM_CALL, &(int){SYS_getpid}, sizeof(int));
}

/* The C library loads the number of a system call shortly before making it. */
static int64_t restarted_system_call(struct target *target, address pc)
{
    enum { SEARCHED = 8 };
    uint32_t code[SEARCHED] = {0};
    target_peek(target, pc - sizeof code, code, sizeof code);
    for (size_t i = SEARCHED; i-- > 0;) {
        struct aarch64_instruction decoded;
        aarch64_decode_word(code[i], 0, &decoded);
        if (decoded.written & 1U << X8)
            return decoded.common.operation == OP_CONSTANT && is_sleep(decoded.common.constant)
                       ? decoded.common.constant
                       : SYS_restart_syscall;
    }
    return SYS_restart_syscall;
}

/* A thread that is about to make a call looks like one that waited in it, and has the same locks.
 */
int64_t interrupted_system_call(struct target *target, const struct thread *thread)
{
    const struct registers *stopped = &thread->registers;
    uint32_t next = 0;
    target_peek(target, stopped->pc, &next, sizeof next);
    if (next != AARCH64_SVC && (int64_t)stopped->result != -EINTR)
        return -1;
    return stopped->system_call == SYS_restart_syscall ? restarted_system_call(target, stopped->pc)
                                                       : stopped->system_call;
}

/* No library is mapped at so low an address. */
bool is_thread_local_offset(int64_t entry)
{
    return entry > 0 && entry < 1 << 22;
}

#endif
