/* Access to the registers of a thread that ptrace has stopped. Only HOST_ARCH implements this. */
#pragma once

#include "core_reader/arch/arch.h"

#include <sys/types.h>

bool ptrace_read_registers(pid_t thread, struct registers *registers);

/* Replaces the result of the system call that the thread was in. */
bool ptrace_set_result(pid_t thread, int64_t result);
