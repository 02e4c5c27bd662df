#include "core_reader/base/progress.h"

static struct progress {
    progress_watcher *watcher;
    progress_notifier *notifier;
    void *context;
    bool is_stopped;
} progress;

void progress_watch(progress_watcher *watcher, progress_notifier *notifier, void *context)
{
    progress = (struct progress){watcher, notifier, context};
}

void progress_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (progress.notifier)
        progress.notifier(progress.context, message);
}

struct error *progress_report(const char *task, uint64_t done, uint64_t total)
{
    double share = done < total ? (double)done / (double)total : 1;
    if (progress.watcher && !progress.is_stopped)
        progress.is_stopped = !progress.watcher(progress.context, task, share);
    return progress.is_stopped ? error_new("interrupted.") : NULL;
}
