#include "core_reader/arch/ptrace.h"

#ifdef __x86_64__

#include <sys/ptrace.h>
#include <sys/user.h>

bool ptrace_read_registers(pid_t thread, struct registers *registers)
{
    uint64_t kernel[MAX_KERNEL_REGISTERS];
    if (ptrace(PTRACE_GETREGS, thread, NULL, kernel) != 0)
        return false;
    x86_64_arch.convert_registers(kernel, registers);
    return true;
}

bool ptrace_restart_call(pid_t thread, const struct waiting_call *before __attribute__((unused)))
{
    enum { KERNEL_ERESTARTNOHAND = 514 }; /* restarts the call unless a signal handler runs */
    int64_t result = -KERNEL_ERESTARTNOHAND;
    return ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.rax), result) == 0;
}

#endif
