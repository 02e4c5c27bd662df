/* Why the recorder cannot apply an option to a program: a short clause, or NULL where it can.
 * It needs no library, since the recorder uses it too. */
#pragma once

struct unsupported_options {
    const char *allocations, *no_gc, *max_pause;
};
