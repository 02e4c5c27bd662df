/* Means with their 95% confidence intervals, by Student's t distribution. */
#pragma once

#include <stddef.h>

struct estimate {
    double mean;
    double margin; /* half of the interval's width; infinite for fewer than two values */
};

struct estimate estimate_mean(const double *values, size_t count);

/* The relative change from `old` to `new`, where -0.1 is a tenth less. The values are positive, and
 * those at one index were measured together, so a drift of the machine's speed cancels out. */
struct estimate estimate_change(const double *old, const double *new, size_t count);
