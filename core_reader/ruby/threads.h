/* Lists the live Ruby threads of all Ractors, and reads their backtraces. */
#pragma once

#include "core_reader/ruby/vm.h"

struct ruby_thread {
    address at, ractor;
    address context;             /* of the fiber that it runs */
    const struct thread *native; /* NULL for an M:N thread that is not running */
    bool is_running;             /* it has its Ractor's lock */
};

/* Returns struct ruby_thread, the main thread first. */
GArray *threads_list(struct vm *vm);

/* For a target that shows one thread: its context if it has its Ractor's lock, and else 0. */
address running_context(struct vm *vm);

/* Adds each thread's backtrace to the snapshot, and the phase of a thread that is collecting. */
void read_backtraces(struct vm *vm, struct snapshot *snapshot);
