#include "core_reader/progress.h"

static struct progress {
    progress_watcher *watcher;
    void *context;
    bool is_stopped;
} progress;

void progress_watch(progress_watcher *watcher, void *context)
{
    progress = (struct progress){watcher, context};
}

struct error *progress_report(const char *task, uint64_t done, uint64_t total)
{
    double share = done < total ? (double)done / (double)total : 1;
    if (progress.watcher && !progress.is_stopped)
        progress.is_stopped = !progress.watcher(progress.context, task, share);
    return progress.is_stopped ? error_new("interrupted.") : NULL;
}
