/* Stops all threads of a process with ptrace, without visible effects. Private to this folder. */
#pragma once

#include "core_reader/target/target.h"

struct freeze;

/* Stops the threads, and appends them to an array of struct thread. On failure the threads keep
 * running. */
struct error *freeze_create(pid_t pid, GArray *threads, struct freeze **freeze);

/* Resumes the process, unless a signal had already stopped it. */
void freeze_destroy(struct freeze *freeze);

/* Runs the task for target_run_ptrace_task, and then destroys the freeze. */
struct error *freeze_run_task(struct freeze *freeze, pid_t thread, ptrace_task *task,
                              void *context);
