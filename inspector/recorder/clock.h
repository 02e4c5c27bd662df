/* Times a pause, in wall and CPU time. */
#pragma once

#include "core_reader/model/ring.h"

#include <stdbool.h>
#include <time.h>

enum { NS_PER_MS = 1000000 };

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

/* One for each thread; it starts zeroed. */
struct pause_clock {
    bool reads_at_each_start; /* where pauses are too few for that to cost much */
    int64_t start_ns;
    int64_t cpu_ns, cpu_read_ns; /* the last reading of the thread's CPU clock, and when */
    bool was_long[RING_PHASES];
    enum ring_phase expected;
};

void pause_clock_start(struct pause_clock *clock, enum ring_phase expected);

struct pause_times {
    int64_t start_ns, duration_ns, cpu_ns;
};

struct pause_times pause_clock_stop(struct pause_clock *clock);
