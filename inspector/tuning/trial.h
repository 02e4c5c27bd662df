/* Runs the user's program once, without its output, and measures it. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

struct trial_limits {
    int64_t deadline_us; /* on the monotonic clock */
    int64_t max_memory;  /* of any one process; 0 for no limit */
};

struct trial {
    enum { TRIAL_ENDED, TRIAL_OUT_OF_TIME, TRIAL_OUT_OF_MEMORY } outcome;
    int wait_status;
    int64_t cpu_ns, wall_ns; /* the CPU time includes the children that the program waited for */
    int64_t peak_size;       /* the resident memory of its largest process */
};

/* Kills the program at a limit or if the user interrupts gcwhy, and its process group at the end.
 */
struct error *trial_run(char *const *command, char **environment, struct trial_limits limits,
                        struct trial *trial);

/* "exit status 1" or "signal 11", as interned text. */
const char *trial_ending(const struct trial *trial);
