#include "inspector/cli/command.h"

#include "core_reader/base/scratch.h"
#include "inspector/cli/interruption.h"

const struct command *const COMMANDS[] = {
    &explain_command, &record_command,
    &run_command,     &stats_command,
    &sites_command,   &pauses_command,
    &log_command,     &allocs_command,
    &stack_command,   &heap_command,
    &top_command,     &why_command,
    &show_command,    &diff_command,
    &check_command,   &tune_command,
    &verify_command,  &export_command,
    &sql_command,     &gdb_command,
    &help_command,    NULL,
};

struct error *command_find(const char *name, const struct command **command)
{
    for (size_t i = 0; COMMANDS[i]; i++)
        if (g_str_equal(COMMANDS[i]->name, name)) {
            *command = COMMANDS[i];
            return NULL;
        }
    return error_advise(error_usage("'%s' is not a command.", name),
                        "`gcwhy help` lists the commands.");
}

unsigned command_option_groups(const struct command *command, bool is_in_debugger)
{
    return is_in_debugger ? (command->option_groups & ~OPTIONS_SHELL_ONLY) | OPTIONS_EXPRESSIONS
                          : command->option_groups;
}

static struct error *parse(const struct command *command, unsigned groups, char **arguments,
                           struct options **options)
{
    bool asks_only_help = arguments[1] && g_str_equal(arguments[1], "--help") && !arguments[2];
    if (!command->passes_options_on || asks_only_help)
        return options_parse(groups, arguments, options);
    TRY(options_parse(groups, (char *[]){arguments[0], NULL}, options));
    for (size_t i = 1; arguments[i]; i++)
        g_ptr_array_add((*options)->operands, arguments[i]);
    return NULL;
}

static struct error *check_operands(const struct command *command, unsigned groups,
                                    const struct options *options)
{
    if (groups & OPTIONS_SOURCE && !command->may_lack_source && !options->path && !options->pid)
        return error_usage("%s needs a source: a core file, a gcwhy database, or -p PID.",
                           command->name);
    if (options->wants_csv && options->wants_json)
        return error_usage("--csv and --json do not go together.");
    if (!command->operands && options->operands->len > 0)
        return error_usage("%s did not expect the argument '%s'.", command->name,
                           (const char *)options->operands->pdata[0]);
    return NULL;
}

/* Replaces a GDB expression with its address, as interned text. A holder's name stays. */
static struct error *evaluate(const struct debugger_session *debugger, const char **text,
                              bool *is_value)
{
    address at = 0;
    bool is_name = false;
    if (!debugger->evaluate(*text, &at, is_value, &is_name))
        return error_new("%s has no value.", *text);
    g_autofree char *number = g_strdup_printf("0x%lx", at);
    *text = intern_bytes(is_name ? *text : number);
    return NULL;
}

static struct error *evaluate_addresses(const struct command *command, struct options *options,
                                        const struct debugger_session *debugger)
{
    if (options->under_object)
        TRY(evaluate(debugger, &options->under_object, &(bool){false}));
    if (!command->takes_address || options->operands->len == 0)
        return NULL;
    g_autofree char *joined = g_strjoinv(" ", (char **)options->operands->pdata);
    const char *text = joined;
    TRY(evaluate(debugger, &text, &options->is_value));
    g_ptr_array_set_size(options->operands, 0);
    g_ptr_array_add(options->operands, (char *)text);
    return NULL;
}

static enum rendering rendering_for(const struct options *options)
{
    if (options->wants_csv)
        return RENDER_DATA;
    if (!options->wants_json)
        return RENDER_TEXT;
    return options->wants_follow ? RENDER_JSON_LINES : RENDER_JSON;
}

static struct error *execute(const struct command *command, char **arguments,
                             struct console *console, const struct debugger_session *debugger,
                             enum exit_status *status)
{
    unsigned groups = command_option_groups(command, debugger);
    CLEANUP(options) struct options *options = NULL;
    TRY(parse(command, groups, arguments, &options));
    if (options->wants_help) {
        command_print_help(command, debugger, console);
        return NULL;
    }
    TRY(check_operands(command, groups, options));
    if (debugger)
        TRY(evaluate_addresses(command, options, debugger));

    CLEANUP(report) struct report *report = report_create(console, rendering_for(options));
    options->files.may_download = !debugger; /* GDB downloads debug files itself */
    scratch_set_limit(options->memory);
    interruption_watch(console, debugger);
    struct error *error = command->run(&(struct invocation){options, report, debugger});
    interruption_end_watch();
    TRY(error);
    if (scratch_has_used_files())
        report_note(
            report,
            "Memory was short, so some of the work went through files in %s, which is slower.",
            scratch_directory());
    report_finish(report);
    if (report->has_exceeded_limit)
        *status = STATUS_OVER_LIMIT;
    else if (json_array_size(report->warnings) > 0)
        *status = STATUS_PARTIAL;
    return NULL;
}

enum exit_status command_print_error(struct console *console, struct error *error)
{
    CLEANUP(error) struct error *failure = error;
    if (!failure)
        return STATUS_ANSWERED;
    console_error(console, failure);
    return failure->is_usage ? STATUS_USAGE : STATUS_FAILED;
}

enum exit_status command_execute(char **arguments, struct console *console,
                                 const struct debugger_session *debugger)
{
    const struct command *command = NULL;
    enum exit_status status = STATUS_ANSWERED;
    struct error *error = command_find(arguments[0], &command);
    if (command)
        error = execute(command, arguments, console, debugger, &status);
    if (error && error->is_usage && !error->advice)
        error_advise(error, "`%s%s` shows the usage.", debugger ? "help gc-" : "gcwhy help ",
                     arguments[0]);
    return error ? command_print_error(console, error) : status;
}
