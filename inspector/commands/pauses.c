/* `gcwhy pauses`: how long the collector paused the program. */
#include "inspector/reports/sections.h"

static struct error *run_pauses(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    const char *by = invocation->options->by ?: "thread";
    if (!g_str_equal(by, "thread") && !g_str_equal(by, "process"))
        return error_usage("--by takes thread or process, not '%s'.", by);
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, (struct needs){.history = HISTORY_REQUIRED}, &source));
    TRY(source_apply_scope(source, invocation, NULL));
    TRY(require_history(source, invocation));

    show_heading(source, report);
    TRY(show_pause_summary(source, invocation));
    TRY(show_pause_histogram(source, report));
    TRY(g_str_equal(by, "process") ? show_pauses_by_process(source, report)
                                   : show_pauses_by_thread(source, report));
    return show_worst_pauses(source, invocation);
}

const struct command pauses_command = {
    .name = "pauses",
    .summary = "Show how long the collector paused the program, and the worst pauses",
    .description =
        "A pause is a period that a thread spent in the collector. In the share of wall time, "
        "simultaneous pauses of several threads count once. --limit is the number of worst pauses.",
    .example = "--since -60s",
    .option_groups = OPTIONS_REPORT | OPTIONS_EVENTS | OPTIONS_PAUSES | OPTIONS_LIMIT,
    .run = run_pauses,
};
