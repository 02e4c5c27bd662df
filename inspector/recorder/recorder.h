/* The library that is loaded into a program: what it asks of each runtime, and gives to it. */
#pragma once

#include "core_reader/model/unsupported_options.h"
#include "inspector/recorder/options.h"
#include "inspector/recorder/ring/writer.h"
#include "inspector/recorder/tracking/host.h"

struct runtime_recorder {
    const char *name;
    const char *marker; /* a symbol that the runtime exports */

    /* Returns false, with the program untouched, unless it has this runtime. It may take locks. If
     * the recorder is late, other threads are running. */
    bool (*prepare)(struct ring_identity *identity);
    /* Counts from here on. If the recorder is late, see control.h. */
    bool (*activate)(struct ring_identity *identity, const uint64_t *words, size_t count);
    /* With each new ring: after `activate`, and in a forked child. */
    void (*begin)(void);
    /* In exit(), unless recorder_finish was called. */
    void (*finish)(void);
};

/* This TLS model never allocates. glibc keeps room for it even in a library that dlopen loads. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define NO_GC_WAS_UNDONE "the program switched the collector on again, so --no-gc did not hold."

/* Set before `prepare`. A late recorder is loaded into a running program, and has no options. */
extern struct recorder_options recorder_options;
extern bool recorder_is_late;

/* From the library's constructor. */
void recorder_start(bool is_late);

/* Warns of each option that was given and has an reason. gcwhy refuses those before it starts
 * the program, unless a wrapper hides the runtime from it. */
void recorder_warn_of_unsupported(const struct unsupported_options *unsupported_options);

/* Puts the runtime's counters and settings into the ring, if `gcwhy record` is reading it. The
 * program can then exit without waiting for gcwhy to read them from its memory. */
void recorder_save_figures(void (*gather)(struct figures *figures));

/* Ends the recording, and waits if `gcwhy record --heap` wants to copy the heap. A runtime that
 * takes itself apart before exit() calls this while it is whole. */
void recorder_finish(void);
