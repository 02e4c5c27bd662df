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

/* Whether the kernel has put the thread back before its system call. How to restart that call is
 * then in no register, and is forgotten when the thread runs other code. */
bool is_rewound_to_system_call(pid_t thread);

/* The number of the system call in which a stopped thread was waiting, or -1. A sleep that was
 * interrupted before is in restart_syscall; this gives its first number if the code shows it. */
int64_t interrupted_system_call(struct target *target, const struct thread *thread);

/* Whether an entry of the global offset table locates a thread-local variable. */
bool is_thread_local_offset(int64_t entry);

/* remote_call.c provides the rest to each processor. */

/* Whether restart_syscall resumes this call, with the time that is left. */
bool is_sleep(int64_t system_call);

struct remote_stack {
    int memory;
    address top;
    bool has_failed;
};

address remote_stack_push(struct remote_stack *stack, const void *bytes, size_t size,
                          size_t alignment);
