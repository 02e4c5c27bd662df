#include "inspector/cli/interruption.h"

#include "core_reader/base/progress.h"

#include <signal.h>

enum { FIRST_DELAY_US = 500000, INTERVAL_US = 100000 };

static const int FATAL_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ};

static struct watch {
    struct console *console;
    bool is_in_debugger, defers_signals;
    int64_t next_display;
    const char *task;
    struct sigaction earlier[G_N_ELEMENTS(FATAL_SIGNALS)];
} watch;

static volatile sig_atomic_t received;

static bool poll_progress(G_GNUC_UNUSED void *context, const char *task, double share)
{
    int64_t now = g_get_monotonic_time();
    bool has_changed = watch.console->shows_progress && task != watch.task;
    if (task && (now >= watch.next_display || has_changed)) {
        console_show_progress(watch.console, task, share);
        watch.next_display = now + INTERVAL_US;
        watch.task = task;
    }
    return !received && !(watch.is_in_debugger && console_poll_closed(watch.console));
}

static void show_note(G_GNUC_UNUSED void *context, const char *message)
{
    console_note(watch.console, message);
}

void interruption_watch(struct console *console, bool is_in_debugger)
{
    watch = (struct watch){console, is_in_debugger,
                           .next_display = g_get_monotonic_time() + FIRST_DELAY_US};
    progress_watch(poll_progress, show_note, NULL);
}

static void note_signal(int number)
{
    /* After SIGXFSZ the write fails, and reports its own error. */
    if (number != SIGXFSZ)
        received = number;
}

void interruption_defer_signals(void)
{
    watch.defers_signals = !watch.is_in_debugger;
    for (size_t i = 0; watch.defers_signals && i < G_N_ELEMENTS(FATAL_SIGNALS); i++) {
        sigaction(FATAL_SIGNALS[i], NULL, &watch.earlier[i]);
        if (watch.earlier[i].sa_handler == SIG_DFL)
            sigaction(FATAL_SIGNALS[i],
                      &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
    }
}

void interruption_end_watch(void)
{
    progress_watch(NULL, NULL, NULL);
    console_clear_progress(watch.console);
    for (size_t i = 0; watch.defers_signals && i < G_N_ELEMENTS(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &watch.earlier[i], NULL);
    if (received)
        raise(received);
}
