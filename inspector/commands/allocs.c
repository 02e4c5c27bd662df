/* `gcwhy allocs`: the call sites that allocated the most. */
#include "inspector/reports/live_sites.h"
#include "inspector/reports/sections.h"

static struct error *run_allocs(const struct invocation *invocation)
{
    TRY(check_allocs_options(invocation->options));
    CLEANUP(source) struct source *source = NULL;
    TRY(source_connect(invocation, &source));
    TRY(sorts_by(invocation->options, "live")
            ? live_sites_load(source, invocation->report,
                              shows_holders_of_sites(invocation->options))
            : source_load(source, (struct needs){.history = HISTORY_REQUIRED}));
    TRY(source_apply_scope(source, invocation, "heap"));
    TRY(require_samples(source, invocation, sorts_by(invocation->options, "live")));
    if (invocation->options->scope.under)
        TRY(note_unknown_function(source, invocation));
    if (invocation->options->scope.under || g_strcmp0(invocation->options->by, "caller") == 0)
        TRY(warn_of_truncated_stacks(source, invocation->report, "sample"));
    show_heading(source, invocation->report);
    return show_allocations(source, invocation);
}

const struct command allocs_command = {
    .name = "allocs",
    .summary = "Show the call sites that allocated the most",
    .description =
        "It needs a program that was started with `record --allocations` or `run "
        "--allocations`. Samples are taken at random, so each line's share is proportional to what "
        "it allocates. Bytes are estimates, except with --allocations=1. "
        "--sort live also reads the heap, to say what holds each site's bytes.",
    .example = "--by function --limit 5",
    .option_groups = OPTIONS_REPORT | OPTIONS_ALLOCS | OPTIONS_LIMIT,
    .run = run_allocs,
};
