/* The part of a remote call that depends on the processor: saving and restoring a thread's
 * registers, and building the signal frame through which the called function returns. Only
 * HOST_ARCH implements this. ptrace has stopped the thread. */
#pragma once

#include "inspector/process/remote_call.h"

struct saved_registers;

/* Saves all registers, the vector ones too. The caller frees the result. NULL on failure. */
struct saved_registers *registers_save(pid_t thread);
bool registers_restore(pid_t thread, const struct saved_registers *saved);

/* Writes a signal frame with the saved registers and signal mask below the thread's stack, through
 * `memory` (/proc/PID/mem), and points the thread at the function. Returns the stack pointer that
 * the thread will have when the function has returned, or 0 on failure. */
address call_frame_enter(pid_t thread, int memory, const struct saved_registers *saved,
                         uint64_t signal_mask, const struct remote_call *call);

/* The thread is entering rt_sigreturn. Has it call getpid instead, and then start rt_sigreturn
 * over. Skipping the call is no option, since a seccomp filter may kill for that. */
bool call_frame_postpone_return(pid_t thread);

/* A sleep that was interrupted before is in restart_syscall. Returns the original call's number,
 * or SYS_restart_syscall if the code at the thread's `pc` does not show it. */
int64_t restarted_system_call(struct target *target, address pc);
