/* Access to the registers of a thread that ptrace has stopped. Only HOST_ARCH implements this. */
#pragma once

#include "core_reader/arch/arch.h"

#include <sys/types.h>

bool ptrace_read_registers(pid_t thread, struct registers *registers);

/* The system call that a thread waited in just before it was stopped, from /proc/TID/syscall. */
struct waiting_call {
    int64_t number; /* or -1 */
    uint64_t arguments[6], sp, pc;
};

/* Has the thread repeat a system call that the stop has ended with EINTR. */
bool ptrace_restart_call(pid_t thread, const struct waiting_call *before);
