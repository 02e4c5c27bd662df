/* What the recorder's logic finds around it when it runs outside the program, and how each runtime
 * feeds it. Private to this folder. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/program.h"

/* The inferior that the logic takes for its own process. */
extern struct stand_in {
    struct program *program;
    bool takes_stacks;
    int64_t held_ns;
    struct error *failure; /* the first, since the logic expects none */

    /* Private. */
    GHashTable *thread_states;
    pid_t thread;
    int64_t entered_ns, own_ns;
} stand_in;

void stand_in_start(struct program *program, bool takes_stacks);
void stand_in_stop(void);

/* Around the handling of a trap, whose time is left out of the pauses. */
void stand_in_enter(void);
struct error *stand_in_leave(void);

/* Takes the error, and returns whether there was none. */
bool stand_in_try(struct error *error);

typedef void trap_handler(uint64_t argument);

/* Calls the handler at each hit of code, or change of `size` bytes of memory. */
void follow_at(address at, size_t size, trap_handler *handler, uint64_t argument);
void follow_no_longer(address at);

/* At a function's entry: calls the handler once, when this call returns. */
void follow_return(trap_handler *handler, uint64_t argument);

struct runtime_follower {
    const char *name;
    uint32_t ring_flags;
    /* Sets its traps, and counts from here on. The ring is open. */
    struct error *(*start)(void);
};

extern const struct runtime_follower ocaml_follower, ruby_follower, boehm_follower;
