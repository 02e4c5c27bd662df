/* Access to the registers of a thread that ptrace has stopped. Only HOST_ARCH implements this. */
#pragma once

#include "core_reader/arch/arch.h"

#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>

/* `set` is the type of an ELF note, such as NT_PRSTATUS. */
static inline bool regset_read(pid_t thread, uintptr_t set, void *values, size_t size)
{
    return ptrace(PTRACE_GETREGSET, thread, set, &(struct iovec){values, size}) == 0;
}

static inline bool regset_write(pid_t thread, uintptr_t set, const void *values, size_t size)
{
    return ptrace(PTRACE_SETREGSET, thread, set, &(struct iovec){(void *)values, size}) == 0;
}

bool ptrace_read_registers(pid_t thread, struct registers *registers);

/* The system call that a thread waited in just before it was stopped, from /proc/TID/syscall. */
struct waiting_call {
    int64_t number; /* or -1 */
    uint64_t arguments[6], sp, pc;
};

/* Has the thread repeat a system call that the stop has ended with EINTR. */
bool ptrace_restart_call(pid_t thread, const struct waiting_call *before);
