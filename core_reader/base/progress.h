/* Reports the progress of long tasks, and lets the user interrupt them. Main thread only. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

/* `share` runs from 0 to 1. Returns false to stop the work. */
typedef bool progress_watcher(void *context, const char *task, double share);

/* Shows a message to the user at once, and not as part of the command's output. */
typedef void progress_notifier(void *context, const char *message);

/* Sets the callbacks, which may be NULL, and clears an earlier interruption. */
void progress_watch(progress_watcher *watcher, progress_notifier *notifier, void *context);

/* Tells the user what gcwhy is waiting for. */
void progress_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Fails if the user has interrupted the work. With a NULL task it shows nothing. */
struct error *progress_report(const char *task, uint64_t done, uint64_t total);

/* Like progress_report, but cheap enough to call in every iteration of a hot loop. */
static inline struct error *progress_step(const char *task, uint64_t done, uint64_t total)
{
    enum { STEPS_PER_REPORT = 1 << 16 };
    return G_LIKELY(done % STEPS_PER_REPORT) ? NULL : progress_report(task, done, total);
}
