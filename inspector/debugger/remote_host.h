/* What the recorder's logic finds around it when it runs outside the program, and how each runtime
 * feeds it. Private to this folder. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/program.h"

/* The inferior that the logic takes for its own process. */
extern struct remote_host {
    struct program *program;
    bool takes_stacks;
    int64_t user_stopped_ns;
    struct error *failure; /* the first, since the logic expects none */

    /* Private. */
    GHashTable *thread_states;
    int64_t entered_ns, handling_ns;
} remote;

void remote_start(struct program *program, bool takes_stacks);
void remote_stop(void);

/* Around the handling of a breakpoint, whose time is left out of the pauses. */
void remote_enter(void);
struct error *remote_leave(void);

/* The state of the thread that has stopped, zeroed at its first use. */
void *remote_thread_state(size_t size);

/* Takes the error, and returns whether there was none. */
bool remote_try(struct error *error);

typedef void breakpoint_handler(uint64_t argument);

/* Calls the handler at each hit of code, or change of `size` bytes of memory. */
void break_at(address at, size_t size, breakpoint_handler *handler, uint64_t argument);
void remove_break_at(address at);

/* At a function's entry: calls the handler once, when this call returns. */
void break_on_return(breakpoint_handler *handler, uint64_t argument);

struct runtime_breakpoints {
    const char *name;
    uint32_t ring_flags;
    /* Sets its breakpoints, and counts from here on. The ring is open. */
    struct error *(*start)(void);
};
