/* `gcwhy sites`: the call sites that triggered collections. */
#include "inspector/reports/sections.h"

/* Without history, the one site that can be known is that of a collection in progress. */
static struct error *show_only_in_progress(const struct source *source,
                                           const struct invocation *invocation)
{
    g_autoptr(json_t) rows = NULL;
    TRY(query_in_progress(source, &rows));
    if (json_array_size(rows) == 0)
        return require_history(source, invocation);
    g_autoptr(json_t) no_sites = json_array();
    show_heading(source, invocation->report);
    report_member(invocation->report, "sites", no_sites);
    show_in_progress(invocation->report, rows);
    report_note(invocation->report,
                "Earlier collections are unknown: the recorder was not in the program. %s",
                history_advice(invocation));
    return warn_of_snapshot(source, invocation->report, "stacks");
}

static struct error *run_sites(const struct invocation *invocation)
{
    TRY(check_sites_options(invocation->options));
    struct needs needs = {.history = HISTORY_REQUIRED, .parts_without_history = SNAPSHOT_STACKS};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, needs, &source));
    TRY(source_apply_scope(source, invocation, "stacks"));
    if (!has_history(source))
        return show_only_in_progress(source, invocation);

    TRY(require_history(source, invocation));
    if (filters_events(invocation->options))
        TRY(note_lost_events(source, invocation->report, "With a filter, the figures cover"));
    if (invocation->options->scope.under)
        TRY(note_unknown_function(source, invocation));
    if (invocation->options->scope.under || g_strcmp0(invocation->options->by, "caller") == 0)
        TRY(warn_of_truncated_stacks(source, invocation->report, "collection"));
    show_heading(source, invocation->report);
    return show_sites(source, invocation);
}

const struct command sites_command = {
    .name = "sites",
    .summary = "Show the call sites that triggered collections",
    .description =
        "A site is the innermost frame of the application's own code. It is charged "
        "the collections that it started and the pauses that happened while it ran. A collection "
        "starts at whichever allocation happens to fill the heap, so in a regular loop one line "
        "can get them all; allocs shows what each line allocates. --by caller charges "
        "every function on the stack, so its rows overlap.",
    .example = "--by function --sort pause",
    .option_groups = OPTIONS_REPORT | OPTIONS_EVENTS | OPTIONS_SITES | OPTIONS_LIMIT,
    .run = run_sites,
};
