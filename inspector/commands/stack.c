/* `gcwhy stack`: the stacks of threads and suspended fibers, in the program's language. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

static void print_thread(struct report *report, const json_t *thread)
{
    g_autoptr(GString) title = g_string_new("thread ");
    format_plain(title, thread, "thread");
    if (report->style.has_several_processes)
        format_plain(g_string_append(title, " of process "), thread, "pid");
    if (row_has(thread, "domain"))
        format_plain(g_string_append(title, ", domain "), thread, "domain");
    if (row_has(thread, "gc_phase"))
        format_plain(g_string_append(title, ", in the collector: "), thread, "gc_phase");
    if (row_integer(thread, "triggered_gc"))
        g_string_append(title, ", which it triggered");

    const json_t *frames = json_object_get(thread, "frames");
    report_paragraph(report);
    report_printf(report, "%s\n", title->str);
    report_frames(report, frames);
    if (json_array_size(frames) == 0)
        report_printf(report, "    (no frames in the program's language)\n");
}

static void print_fibers(struct report *report, const json_t *group)
{
    int64_t count = row_integer(group, "count");
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "%ld suspended fiber%s", count, count == 1 ? "" : "s");
    if (report->style.has_several_processes)
        format_plain(g_string_append(title, " of process "), group, "pid");
    format_address(g_string_append(title, count == 1 ? ", at " : ", such as "), group, "address");
    report_paragraph(report);
    report_printf(report, "%s\n", title->str);
    report_frames(report, json_object_get(group, "frames"));
}

static struct error *run_stack(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, (struct needs){.parts = SNAPSHOT_ALL_STACKS}, &source));
    TRY(source_apply_scope(source, invocation, "stacks"));
    TRY(require_part(source, report, "stacks"));

    g_autoptr(json_t) threads = NULL;
    TRY(rows_query(source->database, sql_stack_threads, NO_VALUES, &threads));
    TRY(rows_add_frames(source->database, threads));
    report_member(report, "threads", threads);
    g_autoptr(json_t) fibers = NULL;
    TRY(rows_query(source->database, sql_stack_fibers, NO_VALUES, &fibers));
    TRY(rows_add_frames(source->database, fibers));
    report_member(report, "fibers", fibers);
    show_heading(source, report);
    for (size_t i = 0; i < json_array_size(threads); i++)
        print_thread(report, json_array_get(threads, i));
    for (size_t i = 0; i < json_array_size(fibers); i++)
        print_fibers(report, json_array_get(fibers, i));
    return NULL;
}

const struct command stack_command = {
    .name = "stack",
    .summary = "Show each thread's stack in the program's own language",
    .description = "It needs no recorder. A live process is stopped for a moment.",
    .example = "",
    .option_groups = OPTIONS_REPORT,
    .run = run_stack,
};
