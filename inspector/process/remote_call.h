/* Calls a function in a borrowed thread of another process, and puts the thread back as it was.
 * Should we die meanwhile, the thread puts itself back, through a signal frame on its stack. */
#pragma once

#include "core_reader/target/target.h"

/* Where things are in the process's C library. */
struct c_library {
    address signal_return; /* the code through which a signal handler returns */
    /* Thread-local variables that a call could change, as offsets from the thread pointer. */
    int64_t errno_offset, dlerror_offset;
};

/* Whether the target's glibc is older than 2.34, which moved libdl's functions into libc. */
bool has_separate_libdl(struct target *target);

struct error *remote_call_inspect_c_library(struct target *target, struct c_library *c_library);

struct remote_call {
    address function; /* it gets the address of a copy of `data`, and `number` */
    const void *data;
    size_t size;
    uint64_t number;
    bool takes_locks; /* the other threads then resume as soon as it has to wait */

    address stack;                /* what lies below is free, but for the red zone */
    int64_t system_call;          /* from interrupted_system_call */
    const int *unblocked_signals; /* two that it must be able to take, or 0s */
    struct c_library c_library;
};

/* A ptrace_task for a struct remote_call. It calls nothing if the thread was about to take a
 * signal. */
ptrace_task remote_call_run;
