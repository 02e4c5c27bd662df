/* What the user asks of the recorder. It travels in the environment, through any wrapper. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RECORDER_NAME "libgcwhy-recorder.so"

/* Without it, a program built with AddressSanitizer refuses to start after any preloaded library.
 */
#define ASAN_OPTION "verify_asan_link_order=0"

#define ALLOCATIONS_VARIABLE "GCWHY_ALLOCATIONS" /* the interval, in decimal */
#define NO_GC_VARIABLE "GCWHY_NO_GC"             /* 1 */
#define MAX_PAUSE_VARIABLE "GCWHY_MAX_PAUSE"     /* in nanoseconds */
#define RUNTIME_VARIABLE "GCWHY_RUNTIME"         /* its name */
#define NO_CHILDREN_VARIABLE "GCWHY_NO_CHILDREN" /* 1 */

struct recorder_options {
    const char *runtime;       /* or NULL for the first that the process has */
    int64_t sampling_interval; /* the mean, in bytes; 0 for no sampling */
    int64_t max_pause_ns;      /* or 0 */
    bool wants_no_gc;
    bool wants_no_children;
};
