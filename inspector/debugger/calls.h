/* Follows the calls of measured functions to their ends, and tells what each cost. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "inspector/debugger/breakpoints.h"

enum call_ending {
    CALL_RETURNED,
    CALL_RAISED, /* or left by longjmp */
    CALL_LOST,   /* its frame is gone, and its end was not seen; it has no figures */
};

/* What is not known is NOT_MEASURED, since the heap may shrink. */
enum figure {
    /* A domain may have these to itself. */
    FIGURE_BYTES,
    FIGURE_OBJECTS,
    FIGURE_HEAP,
    /* These are the process's. */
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
    /* What it adds to the function's totals, in which any stretch of the run counts once. */
    int64_t share[FIGURES];
};

struct calls;

struct calls *calls_create(struct program *program, struct breakpoint_set *breakpoints);
void calls_destroy(struct calls *calls);

/* These are for the target's first thread. `pause_ns` is the total of all pauses so far, or -1.
 * Each appends the struct measured_call that have ended. */

/* At the first instruction of a function. */
struct error *calls_enter(struct calls *calls, const char *function, int64_t pause_ns,
                          GArray *ended);

/* For any breakpoint. */
struct error *calls_hit(struct calls *calls, address at, int64_t pause_ns, GArray *ended);

size_t calls_count_open(const struct calls *calls);
