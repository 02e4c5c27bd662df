#include "inspector/tuning/statistics.h"

#include <glib.h>
#include <math.h>

/* The 97.5% quantile. Beyond the table, the formula is right to within 0.01. */
static double student_quantile(size_t degrees)
{
    static const double FIRST[] = {12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26};
    return degrees <= G_N_ELEMENTS(FIRST) ? FIRST[degrees - 1] : 1.96 + 2.6 / (double)degrees;
}

struct estimate estimate_mean(const double *values, size_t count)
{
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    if (count < 2)
        return (struct estimate){mean, INFINITY};
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    double standard_error = sqrt(squares / (double)(count - 1) / (double)count);
    return (struct estimate){mean, student_quantile(count - 1) * standard_error};
}

struct estimate estimate_change(const double *old, const double *new, size_t count)
{
    g_autofree double *logarithms = g_new0(double, count + 1);
    for (size_t i = 0; i < count; i++)
        logarithms[i] = log(new[i] / old[i]);
    struct estimate ratio = estimate_mean(logarithms, count);
    return (struct estimate){expm1(ratio.mean), exp(ratio.mean) * expm1(ratio.margin)};
}
