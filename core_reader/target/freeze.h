/* Holds all threads of a process still with ptrace, unnoticed. Private to this folder. */
#pragma once

#include "core_reader/target/target.h"

struct freeze;

/* Appends each thread to an array of struct thread. On failure the process runs on. */
struct error *freeze_create(pid_t pid, GArray *threads, struct freeze **freeze);

/* Lets the process go on, or stay stopped if a signal had stopped it. */
void freeze_destroy(struct freeze *freeze);

/* Runs the task for target_lend_thread, and then destroys the freeze. */
struct error *freeze_lend(struct freeze *freeze, pid_t thread, thread_task *task, void *context);
