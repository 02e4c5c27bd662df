/* `gcwhy record`: records a program into a database, and then prints a summary. */
#include "inspector/cli/command.h"
#include "inspector/process/launch.h"
#include "inspector/reports/sections.h"
#include "sql/trim.h"

#include <signal.h>
#include <sys/wait.h>

#define DEFAULT_DATABASE "gcwhy.db"

enum { TOP_SITES = 10 };

static struct error *note_next_steps(const struct source *source, const char *path,
                                     struct report *report)
{
    g_autofree char *file = shell_quoted(path);
    int64_t processes = row_integer(source->overview, "processes");
    if (processes > MAX_DETAILED_PROCESSES)
        report_note(report, "`gcwhy stats %s` groups the %ld processes by program.", file,
                    processes);
    report_note(report,
                "This summary has only the top sites. `gcwhy explain %s` says what is wrong, and "
                "`gcwhy export %s -o report.html` writes a page with charts.",
                file, file);
    return NULL;
}

static struct error *summarize(const char *path, const struct scope *scope, struct console *console)
{
    struct options options = {.path = path, .scope = *scope, .limit = TOP_SITES};
    CLEANUP(report) struct report *report = report_create(console, RENDER_TEXT);
    report->is_summary = true;
    struct invocation invocation = {.options = &options, .report = report};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(&invocation, (struct needs){0}, &source));
    TRY(source_apply_scope(source, &invocation, NULL));
    TRY(require_history(source, &invocation));
    TRY(scope_store_sites(source->database));
    show_heading(source, report);
    TRY(show_sites(source, &invocation));
    TRY(show_pause_summary(source, &invocation));
    if (has_samples(source)) {
        report_paragraph(report);
        TRY(show_allocations(source, &invocation));
    }
    TRY(note_next_steps(source, path, report));
    report_finish(report);
    return NULL;
}

static void print_note(const char *note)
{
    CLEANUP(console) struct console *console = shell_error_console();
    signal(SIGPIPE, SIG_IGN);
    console_note(console, note);
    console_flush(console);
}

/* Errors are only printed, since gcwhy must exit with the recorded program's status. */
static void print_outcome(const struct recording *recording, const char *path,
                          const struct scope *scope)
{
    CLEANUP(console) struct console *console = shell_error_console();
    signal(SIGPIPE, SIG_IGN);
    if (recording->has_database)
        command_print_error(console, summarize(path, scope, console));
    if (recording->has_unrecorded_children)
        console_note(console, "The process started other programs. With -p, a program that ends "
                              "within about 0.2 s is not recorded.");
    console_flush(console);
    for (size_t i = 0; i < recording->warnings->len; i++)
        console_error(console, recording->warnings->pdata[i]);
}

static struct error *check_options(const struct options *options)
{
    const struct recorder_options *recorder = &options->recorder;
    int64_t max_size = options->recording.drain.max_size;
    if (!options->pid == !options->operands->len)
        return error_usage("record needs either a program to start, or -p PID.");
    if (max_size && max_size < SMALLEST_MAX_SIZE)
        return error_usage("--max-size takes %dK at least.", SMALLEST_MAX_SIZE >> 10);
    if (!options->pid && (options->recording.duration_ns || options->recording.is_forced))
        return error_usage("--duration and --force need -p PID.");
    if (options->pid && recorder->runtime)
        return error_advise(
            error_usage("--runtime cannot be applied to a running process."),
            "Start it with `gcwhy run --runtime`; `record -p` can then save its history.");
    if (options->pid && (recorder->wants_no_gc || recorder->max_pause_ns))
        return error_advise(
            error_usage("--no-gc and --max-pause cannot be applied "
                        "to a running process, where they would stay in force."),
            "Start it with `gcwhy run` and the option; `record -p` can then save its history.");
    return NULL;
}

/* Returns a status in waitpid's format. */
static int status_of(const struct recording *recording, const struct options *options)
{
    if (!options->pid)
        return recording->wait_status;
    if (!recording->has_database)
        return W_EXITCODE(STATUS_FAILED, 0);
    return W_EXITCODE(recording->warnings->len ? STATUS_PARTIAL : STATUS_ANSWERED, 0);
}

static struct error *run_record(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    TRY(check_options(options));
    struct recording_options wanted = options->recording;
    wanted.path = options->output ?: DEFAULT_DATABASE;
    wanted.pid = (pid_t)options->pid;
    wanted.sampling_interval = options->recorder.sampling_interval;
    wanted.drain.print_note = print_note;
    wanted.drain.build_directories = options->build_directories;
    wanted.drain.only_process = options->recorder.wants_no_children ? wanted.pid : 0;
    wanted.command = options->pid ? NULL : (char *const *)options->operands->pdata;
    if (wanted.command)
        TRY(launch_set_options(wanted.command[0], &options->recorder));
    struct recording *recording = NULL;
    TRY(recording_run(&wanted, &recording));
    print_outcome(recording, wanted.path, &options->scope);
    int status = status_of(recording, options);
    recording_destroy(recording);
    recording_exit_like(status);
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] PROGRAM [ARGUMENT...] | -p PID",
    .summary = "Record the collections of a program, or of a running process, into a database",
    .description =
        "The database is " DEFAULT_DATABASE
        " unless -o names another; an earlier one becomes FILE.old. The top sites and a "
        "summary of the pauses go to stderr. The program's streams, signals and exit "
        "status stay as they are. Its children are recorded too. -p loads gcwhy's recorder library "
        "into the process, where it stays until the process ends. The recording ends "
        "with the process, after --duration, or at Ctrl-C. " RECORDER_OPTIONS_HELP,
    .example = "-p 4121 --duration 30 --heap",
    .option_groups =
        OPTIONS_PROGRAM | OPTIONS_OUTPUT | OPTIONS_RECORDER | OPTIONS_RECORDING | OPTIONS_SKIP,
    .run = run_record,
};
