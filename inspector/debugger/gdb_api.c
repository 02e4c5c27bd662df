#include "inspector/debugger/gdb_api.h"

#include "inspector/debugger/inferior_run.h"
#include "inspector/process/launch.h"
#include "inspector/source/debuggee.h"
#include "inspector/source/source.h"

/* Options, then a query that does not start with a quote, then perhaps --json or --csv. */
#define UNQUOTED_QUERY                                                                             \
    "^((?:\\s*(?:--json|--csv|--help|-h|--[a-z-]+[=\\s]\\s*\\S+)(?!\\S))*+)"                       \
    "\\s*([^-'\"\\s].*?)(\\s--(?:json|csv))?\\s*$"

struct debuggee *gcwhy_debuggee_create(void)
{
    struct debuggee debuggee = {.history = run_history, .time_flags = run_time_flags};
    return g_memdup2(&debuggee, sizeof debuggee);
}

const char *gcwhy_debugger_command(size_t index)
{
    for (size_t i = 0; COMMANDS[i]; i++)
        if (COMMANDS[i]->option_groups & OPTIONS_SOURCE && index-- == 0)
            return COMMANDS[i]->name;
    return NULL;
}

/* Quotes a bare SQL query, so that splitting the line as a shell would keeps the query intact. */
static char *quote_query(const char *line)
{
    g_autoptr(GRegex) regex = g_regex_new(UNQUOTED_QUERY, G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, line, 0, &match))
        return g_strdup(line);
    g_autofree char *before = g_match_info_fetch(match, 1);
    g_autofree char *query = g_match_info_fetch(match, 2);
    g_autofree char *after = g_match_info_fetch(match, 3);
    g_autofree char *quoted = g_shell_quote(query);
    return g_strdup_printf("%s %s%s", before, quoted, after ?: "");
}

static struct error *split_arguments(const char *name, const char *line, GStrv *arguments)
{
    const struct command *command = NULL;
    TRY(command_find(name, &command));
    g_autofree char *rest = command->takes_query ? quote_query(line) : g_strdup(line);
    g_autofree char *whole = g_strjoin(" ", name, rest, NULL);
    if (!g_shell_parse_argv(whole, NULL, arguments, NULL))
        return error_usage("the arguments end inside quotes or after a backslash.");
    return NULL;
}

int gcwhy_debugger_run(const char *name, const char *line, const struct debugger_session *session,
                       console_sink *sink)
{
    CLEANUP(console) struct console *console = console_create(sink);
    console->terminal.width = session->width;
    g_auto(GStrv) arguments = NULL;
    struct error *error = split_arguments(name, line, &arguments);
    if (error)
        return command_print_error(console, error);
    return command_execute(arguments, console, session);
}

static struct error *save_history(const struct history *history, struct database **saved)
{
    int64_t process_id = 0;
    TRY(database_create_temporary(saved));
    TRY(database_add_process(*saved, &history->process, &process_id));
    TRY(database_set_source(*saved, process_id, "debugger"));
    return database_add_history(*saved, process_id, history);
}

static struct error *save(const struct debugger_session *session, struct database **saved)
{
    const struct history *history = run_history(session->run);
    if (!session->inferior && history)
        return save_history(history, saved);
    struct options options = {.scope = SCOPE_EVERYTHING};
    struct invocation invocation = {.options = &options, .debugger = session};
    struct needs needs = {.history = HISTORY_REQUIRED, .parts = SNAPSHOT_COUNTERS};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(&invocation, needs, &source));
    *saved = g_steal_pointer(&source->database);
    return NULL;
}

int gcwhy_debugger_save(const struct debugger_session *session, console_sink *sink,
                        struct database **saved)
{
    CLEANUP(console) struct console *console = console_create(sink);
    return command_print_error(console, save(session, saved));
}

void gcwhy_debugger_discard(struct database *saved)
{
    database_destroy(saved);
}

static struct error *add_recorder(const char *executable, char **environment,
                                  void (*set)(const char *assignment))
{
    if (executable)
        TRY(launch_check(executable));
    g_auto(GStrv) changed = g_strdupv(environment);
    TRY(launch_add_recorder(&changed));
    for (size_t i = 0; changed[i]; i++)
        if (!g_strv_contains((const char *const *)environment, changed[i]))
            set(changed[i]);
    return NULL;
}

int gcwhy_debugger_add_recorder(const char *executable, char **environment,
                                void (*set)(const char *assignment), console_sink *sink)
{
    CLEANUP(console) struct console *console = console_create(sink);
    return command_print_error(console, add_recorder(executable, environment, set));
}
