/* Why the recorder cannot apply an option to a program: a short clause, or NULL where it can.
 * It needs no library, since the recorder uses it too. */
#pragma once

struct obstacles {
    const char *to_sampling, *to_no_gc, *to_max_pause;
};
