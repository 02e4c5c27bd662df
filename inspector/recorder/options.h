/* The user's options for the recorder. They are passed in environment variables, so that they reach
 * a program that a script or another wrapper starts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RECORDER_NAME "libgcwhy-recorder.so"

/* A program built with AddressSanitizer needs this option to start with a preloaded library. */
#define ASAN_OPTION "verify_asan_link_order=0"

#define ALLOCATIONS_VARIABLE "GCWHY_ALLOCATIONS" /* the interval in decimal, or "default" */
#define NO_GC_VARIABLE "GCWHY_NO_GC"             /* 1 */
#define MAX_PAUSE_VARIABLE "GCWHY_MAX_PAUSE"     /* in nanoseconds */
#define RUNTIME_VARIABLE "GCWHY_RUNTIME"         /* a runtime's name */
#define NO_CHILDREN_VARIABLE "GCWHY_NO_CHILDREN" /* 1 */

/* Stands for the runtime's default interval, until the recorder knows the runtime. */
enum { DEFAULT_INTERVAL = -1 };
#define DEFAULT_INTERVAL_TEXT "default"

struct recorder_options {
    const char *runtime;       /* NULL selects the first runtime that the process has */
    int64_t sampling_interval; /* the mean, in bytes; 0 for no sampling */
    int64_t max_pause_ns;      /* or 0 */
    bool wants_no_gc;
    bool wants_no_children;
};
