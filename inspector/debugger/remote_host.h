/* Hosts the recorder's tracking code (see recorder/tracking/host.h) in the debugger, and declares
 * what a runtime needs to feed that code from breakpoints. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/program.h"

/* The inferior that is being recorded. */
extern struct remote_host {
    struct program *program;
    bool takes_stacks;
    int64_t user_stopped_ns;
    struct error *failure; /* the first error; the tracking code cannot return errors */

    /* Private. */
    GHashTable *thread_states;
    int64_t entered_ns, handling_ns;
} remote;

void remote_start(struct program *program, bool takes_stacks);
void remote_stop(void);

/* Call around handling a hit, whose time is left out of pauses. Leaving returns `failure`. */
void remote_enter(void);
struct error *remote_leave(void);

/* The state of the thread that has stopped, zeroed at its first use. */
void *remote_thread_state(size_t size);

/* Stores an error in `failure`. Returns true if `error` is NULL. */
bool remote_try(struct error *error);

typedef void breakpoint_handler(uint64_t argument);

/* Calls the handler when the code at `at` runs, or with a `size`, when that memory changes. */
void break_at(address at, size_t size, breakpoint_handler *handler, uint64_t argument);
void remove_break_at(address at);

/* Call at a function's entry. The handler runs once, when that call returns. */
void break_on_return(breakpoint_handler *handler, uint64_t argument);

struct runtime_breakpoints {
    const char *name;
    uint32_t ring_flags;
    /* Sets the runtime's breakpoints, and starts counting. The ring is already open. */
    struct error *(*start)(void);
};
