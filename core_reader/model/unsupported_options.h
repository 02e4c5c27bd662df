/* For each recording option, why a program does not support it: a short clause, or NULL if it does.
 * The recorder includes this header, so it uses no library. */
#pragma once

struct unsupported_options {
    const char *allocations, *no_gc, *max_pause;
};
