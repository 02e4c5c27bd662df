/* What /proc says about a process. Private to this folder. */
#pragma once

#include "core_reader/error.h"

#include <sys/types.h>

/* The content of /proc/PID/NAME, or NULL with errno set. A thread's id serves as a pid. */
GString *procfs_read(pid_t pid, const char *name);

struct task_status {
    char state; /* the letter that ps shows */
    pid_t process, parent, tracer;
    uid_t user; /* the effective one */
    int64_t resident_size;
    bool has_memory; /* false for a kernel thread, and for one that is ending */
};

/* False when there is no such thread. */
bool procfs_status(pid_t thread, struct task_status *status);

bool procfs_is_alive(pid_t thread);

/* Of pid_t; empty when the process is gone. */
GArray *procfs_threads(pid_t pid);

/* Names the reason why the kernel does not let us read or trace a thread's process. */
struct error *procfs_explain_denial(pid_t thread);
