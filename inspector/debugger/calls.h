/* Follows each call of a function that gc-measure watches to its end, and computes its cost. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "inspector/debugger/breakpoints.h"

enum call_ending {
    CALL_RETURNED,
    CALL_RAISED, /* or left by longjmp */
    CALL_LOST,   /* its frame is gone but its end was not seen, so it has no figures */
};

/* An unknown figure is NOT_MEASURED and not -1, since the heap's growth can be negative. */
enum figure {
    /* These are per domain, in a runtime that has domains. */
    FIGURE_BYTES,
    FIGURE_OBJECTS,
    FIGURE_HEAP,
    /* These are per process. */
    FIGURE_COLLECTIONS,
    FIGURE_MINOR,
    FIGURE_MAJOR,
    FIGURE_COMPACTIONS,
    FIGURE_PAUSE_NS,
    FIGURES,
};
#define NOT_MEASURED INT64_MIN

struct measured_call {
    const char *function; /* interned */
    pid_t thread;
    bool is_in_main_thread;
    int depth; /* 1 unless it is inside another call of the same function */
    enum call_ending ending;
    bool overlaps; /* a call of the same function in another thread or fiber */
    int64_t cost[FIGURES];
    /* What the call adds to the function's totals, where overlapping calls count only once. */
    int64_t share[FIGURES];
};

struct calls;

struct calls *calls_create(struct program *program, struct breakpoint_set *breakpoints);
void calls_destroy(struct calls *calls);

/* Both take the target's first thread as the stopped one, and append a struct measured_call to
 * `ended` for each call that has ended. `pause_ns` is the total pause time so far, or -1. */

/* Call at the first instruction of a measured function. */
struct error *calls_enter(struct calls *calls, const char *function, int64_t pause_ns,
                          GArray *ended);

/* Call at every hit of a breakpoint that the library has set. */
struct error *calls_hit(struct calls *calls, address at, int64_t pause_ns, GArray *ended);

size_t calls_count_open(const struct calls *calls);
