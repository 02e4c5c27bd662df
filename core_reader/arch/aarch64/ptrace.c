#include "core_reader/arch/ptrace.h"

#ifdef __aarch64__

#include "core_reader/arch/aarch64/aarch64.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>

bool ptrace_read_registers(pid_t thread, struct registers *registers)
{
    uint64_t kernel[MAX_KERNEL_REGISTERS] = {0};
    if (!regset_read(thread, NT_PRSTATUS, kernel, AARCH64_KERNEL_REGISTERS * sizeof *kernel) ||
        !regset_read(thread, NT_ARM_TLS, &kernel[AARCH64_TPIDR_POSITION], sizeof *kernel))
        return false;
    /* This fails on a kernel that has no tagged addresses. */
    regset_read(thread, NT_ARM_TAGGED_ADDR_CTRL, &kernel[AARCH64_TAGGING_POSITION], sizeof *kernel);
    aarch64_arch.convert_registers(kernel, registers);
    long code = ptrace(PTRACE_PEEKTEXT, thread, registers->pc - AARCH64_INSTRUCTION_SIZE, NULL);
    uint32_t around_pc[2];
    memcpy(around_pc, &code, sizeof around_pc);
    registers->system_call = aarch64_arch.find_system_call(registers, around_pc);
    return true;
}

/* The kernel decided before the stop not to restart the call, so this sets it up again. The result
 * has overwritten the first argument. */
bool ptrace_restart_call(pid_t thread, const struct waiting_call *before)
{
    uint64_t kernel[AARCH64_KERNEL_REGISTERS];
    if (!regset_read(thread, NT_PRSTATUS, kernel, sizeof kernel) ||
        before->number != (int64_t)kernel[X8] || before->sp != kernel[XSP] ||
        before->pc != kernel[AARCH64_PC_POSITION] ||
        memcmp(&before->arguments[1], &kernel[X1], sizeof before->arguments - sizeof *kernel) != 0)
        return false;
    kernel[X0] = before->arguments[0];
    kernel[AARCH64_PC_POSITION] -= AARCH64_INSTRUCTION_SIZE;
    return regset_write(thread, NT_PRSTATUS, kernel, sizeof kernel);
}

#endif
