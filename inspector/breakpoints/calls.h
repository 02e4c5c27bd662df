/* Follows the calls of measured functions to their ends, and tells what each cost. */
#pragma once

#include "core_reader/stops.h"
#include "inspector/breakpoints/traps.h"

enum call_ending {
    CALL_RETURNED,
    CALL_RAISED, /* or left by longjmp */
    CALL_LOST,   /* its frame is gone, and its end was not seen; it has no figures */
};

struct measured_call {
    const char *function; /* interned */
    pid_t thread;
    bool is_in_main_thread;
    int depth; /* 1 unless it is inside another call of the same function */
    enum call_ending ending;
    struct meter cost; /* but heap_size, which may shrink: */
    int64_t heap_growth;
    bool has_heap_growth;
    int64_t pause_ns; /* or -1 */
};

struct calls;

struct calls *calls_create(struct program *program, struct traps *traps);
void calls_destroy(struct calls *calls);

/* These are for the target's first thread. `pause_ns` is the total of all pauses so far, or -1.
 * Each appends the struct measured_call that have ended. */

/* At the first instruction of a function. */
struct error *calls_enter(struct calls *calls, const char *function, int64_t pause_ns,
                          GArray *ended);

/* For any trap. */
struct error *calls_hit(struct calls *calls, address at, int64_t pause_ns, GArray *ended);

size_t calls_count_open(const struct calls *calls);
