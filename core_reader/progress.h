/* Lets long work say how far it is, and be stopped. For the main thread only. */
#pragma once

#include "core_reader/error.h"

#include <stdint.h>

/* `share` runs from 0 to 1. Returns false to stop the work. */
typedef bool progress_watcher(void *context, const char *task, double share);

/* Sets the one watcher, or none, and forgets an earlier stop. */
void progress_watch(progress_watcher *watcher, void *context);

/* Fails once the watcher has said to stop, and from then on. A NULL task only asks. */
struct error *progress_report(const char *task, uint64_t done, uint64_t total);

/* For a loop that counts in ones. */
static inline struct error *progress_step(const char *task, uint64_t done, uint64_t total)
{
    enum { STEPS_PER_REPORT = 1 << 16 };
    return G_LIKELY(done % STEPS_PER_REPORT) ? NULL : progress_report(task, done, total);
}
