#include "inspector/commands/sections.h"
#include "inspector/commands/shell.h"
#include "inspector/process/launch.h"
#include "inspector/process/recording.h"

#include <signal.h>

#define DEFAULT_DATABASE "gcwhy.db"

enum { TOP_SITES = 10 };

static struct error *summarize(const char *path, struct console *console)
{
    struct options options = {.path = path, .scope = SCOPE_EVERYTHING, .limit = TOP_SITES};
    CLEANUP(report) struct report *report = report_create(console, RENDER_TEXT);
    struct invocation invocation = {.options = &options, .report = report};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(&invocation, (struct needs){0}, &source));
    TRY(source_narrow(source, &invocation, NULL));
    TRY(require_history(source, &invocation));
    TRY(show_sites(source, &invocation));
    TRY(show_pause_summary(source, &invocation));
    if (has_samples(source)) {
        report_paragraph(report);
        TRY(show_allocations(source, &invocation));
    }

    g_autofree char *quoted = g_shell_quote(path);
    bool needs_quotes = !g_regex_match_simple("^[\\w./][\\w./+-]*$", path, G_REGEX_RAW, 0);
    report_note(report, "For more, try `gcwhy sites %s`, or %spauses, log or stats.",
                needs_quotes ? quoted : path, has_samples(source) ? "allocs, " : "");
    report_finish(report);
    return NULL;
}

/* Whatever goes wrong here, the exit status stays the program's. */
static int finish(struct recording *finished, const char *path)
{
    CLEANUP(recording) struct recording *recording = finished;
    CLEANUP(console) struct console *console = console_create(shell_write_to_stderr);
    signal(SIGPIPE, SIG_IGN);
    if (recording->has_database)
        command_conclude(console, summarize(path, console));
    for (size_t i = 0; i < recording->problems->len; i++)
        console_error(console, recording->problems->pdata[i]);
    return recording->wait_status;
}

static struct error *run_record(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (options->operands->len == 0)
        return error_usage("record needs a program to start.");
    const char *path = options->output ?: DEFAULT_DATABASE;
    TRY(launch_set_options(options->operands->pdata[0], &options->recorder));
    struct recording *recording = NULL;
    TRY(recording_run((char *const *)options->operands->pdata, path, &recording));
    recording_exit_like(finish(recording, path));
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run a program, and record its collections into a database",
    .description =
        "The database is " DEFAULT_DATABASE " unless -o names another; an earlier one becomes "
        "FILE.old.\nThe top sites and a summary of the pauses go to stderr. The program's "
        "streams,\n"
        "signals and exit status stay as they are.\n" RECORDER_OPTIONS_HELP,
    .option_groups = OPTIONS_PROGRAM | OPTIONS_OUTPUT | OPTIONS_RECORDER,
    .run = run_record,
};
