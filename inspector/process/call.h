/* Calls a function in a borrowed thread of another process, and puts the thread back as it was.
 * Should we die meanwhile, the thread puts itself back, through a signal frame on its stack. */
#pragma once

#include "core_reader/target/target.h"

struct call {
    address function; /* it gets the address of a copy of `data`, and `number` */
    const void *data;
    size_t size;
    uint64_t number;

    address stack;           /* what lies below is free, but for the red zone */
    address signal_return;   /* from call_find_signal_return */
    const int *open_signals; /* two that it must be able to take, or 0s */
};

/* A thread_task for a struct call. It calls nothing if the thread was about to take a signal. */
thread_task call_in_thread;

/* The C library's code through which a signal handler returns. */
struct error *call_find_signal_return(struct target *target, address *at);

/* Whether the kernel will repeat the system call that the stopped thread is in. */
bool is_in_interrupted_call(const struct user_regs_struct *registers);
