/* The recorder is the library that gcwhy loads into a program to record its garbage collections.
 * This header is the interface between the recorder's core and its part for each runtime. */
#pragma once

#include "core_reader/model/unsupported_options.h"
#include "inspector/recorder/options.h"
#include "inspector/recorder/tracking/host.h"

struct runtime_recorder {
    const char *name;
    const char *marker; /* a symbol that the runtime exports */

    /* Sets up the runtime's hooks or wrappers. Returns false, with the program unchanged, if the
     * program lacks this runtime. May take locks. In a late recorder, other threads are running. */
    bool (*prepare)(struct ring_identity *identity);
    /* Starts counting. For a late recorder, control.h gives the conditions. */
    bool (*activate)(struct ring_identity *identity, const uint64_t *words, size_t count);
    /* Runs for each new ring: after `activate`, and in a forked child. */
    void (*begin)(void);
    /* Runs in exit(), unless recorder_finish has been called. */
    void (*finish)(void);

    /* These start sampling in a running program, under the conditions of `prepare` and `activate`.
     * Each returns NULL, or a clause that says why the program cannot be sampled. */
    const char *(*prepare_sampling)(void);
    const char *(*start_sampling)(const uint64_t *words, size_t count);

    int64_t default_interval; /* the mean bytes between samples; 0 for 128 KiB */
};

/* This TLS model never allocates. glibc keeps room for it even in a library that dlopen loads. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define NO_GC_WAS_UNDONE "the program switched the collector on again, so --no-gc did not hold."

/* Set before `prepare`. A late recorder is loaded into a running program, and has no options until
 * `record -p --allocations` sets the sampling interval. */
extern struct recorder_options recorder_options;

void recorder_start(bool is_late);

/* Warns of each option that was given but cannot be applied. gcwhy itself refuses such options
 * before it starts the program, unless a wrapper script hides the runtime. */
void recorder_warn_of_unsupported(const struct unsupported_options *unsupported_options);

/* Writes the runtime's counters and settings to the ring, if a drain is reading it. The program can
 * then exit without waiting for gcwhy to read its memory. */
void recorder_save_figures(void (*gather)(struct figures *figures));

/* Ends the recording, and waits if `gcwhy record --heap` wants to copy the heap. A runtime that
 * frees its heap before exit() must call this first. */
void recorder_finish(void);
