/* Chooses which allocations to sample. Points fall on each thread's stream of allocated bytes at
 * random (exponential) intervals, so that no periodic loop can hide between them. */
#pragma once

#include <stdint.h>

/* The bytes that an allocation stands for, or 0 if it is not sampled. On average that is its size.
 * One that is as large as the interval always stands for itself. */
int64_t sampler_weigh(int64_t size, int64_t interval);

/* Gives a forked child's thread other intervals than its parent has. */
void sampler_restart(void);
