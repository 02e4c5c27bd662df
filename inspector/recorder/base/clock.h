/* Reads the system's clocks in nanoseconds. */
#pragma once

#include <stdint.h>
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
