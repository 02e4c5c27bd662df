/* Writes sizes, durations and shares for people, the same way in tables and in sentences. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SECOND (1000 * NS_PER_MS)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define MIB (INT64_C(1) << 20)

void append_size(GString *out, double bytes);            /* "3.50 MiB" */
void append_duration(GString *out, int64_t nanoseconds); /* "1.25 ms" */
void append_share(GString *out, double fraction);        /* "12.5%" */

/* The same as interned text, for the few figures of a message. */
const char *size_text(int64_t bytes);
const char *duration_text(int64_t nanoseconds);
const char *share_text(double fraction);

/* 0 if `whole` is not positive. */
static inline double share_of(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

/* "s" unless the count is 1. */
static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
