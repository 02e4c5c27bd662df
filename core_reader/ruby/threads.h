/* The living threads of all Ractors. */
#pragma once

#include "core_reader/ruby/vm.h"

struct ruby_thread {
    address at, ractor;
    address context;             /* of the fiber that it runs */
    const struct thread *native; /* NULL for one of M:N threads that is not running */
    bool is_running;             /* it has its Ractor's lock */
};

/* Of struct ruby_thread, the main one first. */
GArray *threads_list(struct vm *vm);

/* Of the target's only thread, if that has its Ractor's lock; else 0. */
address running_context(struct vm *vm);

/* Adds each thread's backtrace, and what it does in the collector. */
void read_backtraces(struct vm *vm, struct snapshot *snapshot);
