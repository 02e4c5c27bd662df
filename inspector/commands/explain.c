/* `gcwhy explain`: what is wrong, the evidence, and what to do next. */
#include "inspector/findings/findings.h"
#include "inspector/source/heap_source.h"

static void print_finding(struct report *report, size_t number, const json_t *finding)
{
    g_autofree char *lead = g_strdup_printf("%zu. ", number);
    report_paragraph(report);
    report_item(report, lead, row_text(finding, "diagnosis"));
    const json_t *evidence = row_value(finding, "evidence");
    for (size_t i = 0; i < json_array_size(evidence); i++)
        report_item(report, "   - ", json_string_value(json_array_get(evidence, i)));
    report_item(report, "   Next: ", row_text(finding, "next_step"));
    if (row_has(finding, "setting"))
        report_item(report, "   A setting, not yet tried: ",
                    row_text(row_value(finding, "setting"), "line"));
    if (row_has(finding, "command"))
        report_item(report, "   For more: ", row_text(finding, "command"));
}

static struct error *run_explain(const struct invocation *invocation)
{
    struct report *report = invocation->report;
    CLEANUP(source) struct source *source = NULL;
    g_autoptr(json_t) explanation = NULL;
    TRY(source_open(invocation,
                    (struct needs){HISTORY_OPTIONAL, FINDINGS_PARTS | SNAPSHOT_PROGRAM_DATA},
                    &source));
    TRY(findings_prepare(source, invocation));
    TRY(findings_explain(source, invocation, &explanation));

    const json_t *summary = row_value(explanation, "summary");
    const json_t *findings = row_value(explanation, "findings");
    report_member(report, "summary", summary);
    report_member(report, "findings", findings);
    report_member(report, "verdict", row_value(explanation, "verdict"));
    show_heading(source, report);
    for (size_t i = 0; i < json_array_size(summary); i++)
        report_item(report, "", json_string_value(json_array_get(summary, i)));
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding(report, i + 1, json_array_get(findings, i));
    if (row_has(explanation, "verdict")) {
        report_paragraph(report);
        report_item(report, "", row_text(explanation, "verdict"));
    }
    return NULL;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "Say what is wrong, give the evidence, and name the next step",
    .description = "Start here with any core, process or recording. The findings come with the "
                   "costliest first. A setting that they suggest has not been tried; `gcwhy tune` "
                   "measures settings. A live process is stopped while its memory is copied.",
    .example = "--json",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_EVENTS | OPTIONS_LIMIT,
    .run = run_explain,
};
