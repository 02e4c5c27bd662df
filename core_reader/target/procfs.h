/* Reads the state, threads and children of a live process from /proc. */
#pragma once

#include "core_reader/arch/ptrace.h"
#include "core_reader/base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* These open or read /proc/PID/NAME, and fail as open(2) does. A thread's id serves as a pid. */
int procfs_open(pid_t pid, const char *name);
GString *procfs_read(pid_t pid, const char *name);

/* Rewrites the content of "cmdline" as ps shows it, and returns its text. */
const char *procfs_join_arguments(GString *command);

/* The resident bytes that other processes map too, or -1. */
int64_t procfs_shared_size(pid_t pid);

struct task_status {
    char state; /* the letter that ps shows */
    pid_t process, parent, tracer;
    uid_t user;                                /* the effective one */
    int64_t resident_size, resident_file_size; /* the latter with shared memory */
    int64_t peak_resident_size;
    uint64_t virtual_size, data_size; /* what RLIMIT_AS and RLIMIT_DATA count */
    uint64_t caught_signals,
        due_signals; /* a bit for each; the latter are pending and not blocked */
    int seccomp_filters;
    bool has_shadow_stack;
    bool has_memory; /* false for a kernel thread, and for one that is ending */
};

/* False when there is no such thread. */
bool procfs_status(pid_t thread, struct task_status *status);

bool procfs_is_alive(pid_t thread);

/* Of pid_t; empty when the process is gone. */
GArray *procfs_threads(pid_t pid);

/* Appends the pid_t of each child of any of its threads. */
void procfs_add_children(pid_t pid, GArray *children);

/* False, with call->number -1, unless the thread is blocked in a system call. */
bool procfs_waiting_call(pid_t thread, struct waiting_call *call);

/* A thread that is blocked in a call such as write, which a stop would cut short; or 0. */
pid_t procfs_find_transfer(pid_t pid);

/* A descriptor for procfs_has_same_memory, or -1. */
int procfs_watch_memory(pid_t pid);

/* False once the process has ended, or has become another program. */
bool procfs_has_same_memory(int watch);

/* Explains why the kernel does not let gcwhy read or trace a thread's process. */
struct error *procfs_explain_denial(pid_t thread);
