/* Chooses which allocations to sample. The bytes that a thread allocates are cut into intervals of
 * equal length, and one byte is drawn from each. So a periodic loop cannot bias the result, and the
 * thread's total is right to within one interval. */
#pragma once

#include "inspector/recorder/recorder.h"

#include <stdint.h>

extern THREAD_LOCAL struct sampler {
    uint64_t random; /* 0 until the first allocation */
    double bytes_to_point;
    double rest_of_interval; /* after that point */
    int64_t interval;        /* for which that was drawn; a later lease may have another */
} sampler_state;

int64_t sampler_weigh_slowly(int64_t size, int64_t interval);

/* The bytes that an allocation represents, or 0 if it is not sampled. The mean result is `size`. An
 * allocation of at least `interval` bytes is always sampled, with its own size. */
static inline int64_t sampler_weigh(int64_t size, int64_t interval)
{
    if (size >= interval || interval != sampler_state.interval ||
        (double)size >= sampler_state.bytes_to_point)
        return sampler_weigh_slowly(size, interval);
    sampler_state.bytes_to_point -= (double)size;
    return 0;
}

/* For a runtime that can skip to a sample: how many units of `unit` bytes come before the next
 * sampled unit. Each unit is sampled with the probability unit / interval, or always. */
uint64_t sampler_skip(int64_t unit, int64_t interval);

/* Reseeds the thread in a forked child, so that its samples differ from the parent's. */
void sampler_restart(void);
