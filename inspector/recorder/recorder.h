/* The library that is preloaded into a program: what it asks of each runtime, and gives to it. */
#pragma once

#include "core_reader/obstacles.h"
#include "inspector/recorder/options.h"
#include "inspector/recorder/ring_writer.h"

/* The library is loaded with the program, so it can have the TLS model that never allocates. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

struct runtime_recorder {
    /* Before main. Returns false, with the program untouched, unless it has this runtime. */
    bool (*install)(struct ring_identity *identity);
    /* With each new ring: before main, and in a forked child. */
    void (*begin)(void);
    /* In exit(), unless recorder_finish was called. */
    void (*finish)(void);
};

extern const struct runtime_recorder ocaml_recorder, ruby_recorder, boehm_recorder;

#define NO_GC_WAS_UNDONE "the program switched the collector on again, so --no-gc did not hold."

/* Set before `install`. */
extern struct recorder_options recorder_options;

/* Warns of each option that was given and has an obstacle. gcwhy refuses those before it starts
 * the program, unless a wrapper hides the runtime from it. */
void recorder_warn_of(const struct obstacles *obstacles);

/* Gives a forked child its own ring. True for the one caller that made it. */
bool recorder_restart(void);

/* Ends the recording, and lets `gcwhy record` read the counters. A runtime that takes itself apart
 * before exit() calls this while it is whole. */
void recorder_finish(void);
