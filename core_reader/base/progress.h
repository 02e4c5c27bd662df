/* Lets long work say how far it is, and be stopped. For the main thread only. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

/* `share` runs from 0 to 1. Returns false to stop the work. */
typedef bool progress_watcher(void *context, const char *task, double share);

/* Shows a message at once, apart from the report. */
typedef void progress_notifier(void *context, const char *message);

/* Sets the one watcher and notifier, or none, and forgets an earlier stop. */
void progress_watch(progress_watcher *watcher, progress_notifier *notifier, void *context);

/* Tells the user why the work waits. */
void progress_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Fails once the watcher has said to stop, and from then on. A NULL task only asks. */
struct error *progress_report(const char *task, uint64_t done, uint64_t total);

/* For a loop that counts in ones. */
static inline struct error *progress_step(const char *task, uint64_t done, uint64_t total)
{
    enum { STEPS_PER_REPORT = 1 << 16 };
    return G_LIKELY(done % STEPS_PER_REPORT) ? NULL : progress_report(task, done, total);
}
