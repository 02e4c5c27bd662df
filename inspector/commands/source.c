#include "inspector/commands/source.h"

#include "inspector/commands/debugger.h"
#include "inspector/commands/times.h"
#include "sql/embedded.h"

#include <unistd.h>

/* A few milliseconds of SQLite's work. */
enum { STEPS_BETWEEN_POLLS = 100000 };

struct error *source_read_history(struct source *source)
{
    const struct history *history = NULL;
    TRY(history_read(source->reader, &history));
    return database_add_history(source->database, source->process_id, history);
}

static struct error *load_history(struct source *source)
{
    TRY(history_reader_open(source->program, &source->reader));
    return source->reader ? source_read_history(source) : NULL;
}

static struct error *load_optional_history(struct source *source)
{
    CLEANUP(error) struct error *error = load_history(source);
    if (!error)
        return NULL;
    return statement_run(source->database,
                         "INSERT INTO warnings VALUES (?, 'the history cannot be read: ' || ?)",
                         VALUES(value_integer(source->process_id), value_text(error->cause)));
}

static struct error *load_snapshot(struct source *source, unsigned parts)
{
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    TRY(program_snapshot(source->program, parts, &snapshot));
    return database_add_snapshot(source->database, source->process_id, snapshot);
}

static const char *kind_of(const struct target_info *info)
{
    if (info->is_core)
        return "core";
    return info->is_running ? "process" : "debugger";
}

static struct error *load_program(struct source *source, struct needs needs)
{
    const struct target_info *info = target_info(source->target);
    source->name = g_strdup(info->name);
    TRY(program_open(source->target, &source->program));
    TRY(database_create_in_memory(&source->database));
    TRY(database_add_process(source->database, &source->program->process, &source->process_id));
    TRY(database_set_source(source->database, source->process_id, kind_of(info)));

    if (needs.history == HISTORY_REQUIRED)
        TRY(load_history(source));
    if (needs.history == HISTORY_OPTIONAL)
        TRY(load_optional_history(source));
    unsigned parts = needs.parts | (source->reader ? 0 : needs.parts_without_history);
    return parts ? load_snapshot(source, parts) : NULL;
}

static struct error *open_database(struct source *source, const char *path)
{
    source->name = g_strdup(path);
    TRY(database_open(path, &source->database));
    /* All queries of a report see the same rows, even while a recording adds more. */
    return statement_run_script(source->database, "BEGIN");
}

static bool looks_like_pid(const char *path)
{
    return g_ascii_string_to_unsigned(path, 10, 1, INT32_MAX, NULL, NULL) &&
           access(path, F_OK) != 0;
}

static struct error *open_operand(struct source *source, const struct options *options)
{
    if (options->pid)
        return target_open_process((pid_t)options->pid, &options->files, &source->target);
    enum database_format format = FORMAT_OTHER;
    struct error *error = database_identify(options->path, &format);
    if (error && looks_like_pid(options->path))
        return error_advise(error, "For a live process, give -p %s.", options->path);
    if (error)
        return error_advise(error, "Give a core file, a gcwhy database, or -p PID.");
    if (format == FORMAT_OTHER)
        return target_open_core(options->path, &options->files, &source->target);
    return open_database(source, options->path);
}

static struct error *open_debugged(struct source *source, const struct debugger_session *session,
                                   struct file_options files)
{
    files.sysroot = files.sysroot ?: session->sysroot;
    if (session->inferior)
        return target_open_debugger(session->inferior, &files, &source->target);
    files.executable = files.executable ?: session->executable;
    if (session->core_path)
        return target_open_core(session->core_path, &files, &source->target);
    if (!session->saved)
        return error_advise(error_new("there is no process or core to read."),
                            "Use `gc-record` and then `run`, or `attach` or `core-file`.");
    source->name = g_strdup("the last run");
    return database_clone(session->saved, &source->database);
}

struct error *source_open(const struct invocation *invocation, struct needs needs,
                          struct source **source)
{
    CLEANUP(source) struct source *opened = g_new0(struct source, 1);
    if (invocation->debugger)
        TRY(open_debugged(opened, invocation->debugger, invocation->options->files));
    else
        TRY(open_operand(opened, invocation->options));
    if (opened->target)
        TRY(load_program(opened, needs));
    *source = g_steal_pointer(&opened);
    return NULL;
}

void source_destroy(struct source *source)
{
    g_clear_pointer(&source->reader, history_reader_destroy);
    g_clear_pointer(&source->program, program_destroy);
    g_clear_pointer(&source->target, target_destroy);
    g_clear_pointer(&source->database, database_destroy);
    json_decref(source->overview);
    g_free(source->name);
    g_free(source);
}

static struct error *resolve_moments(const struct source *source, const struct options *options,
                                     struct scope *scope)
{
    int64_t start = row_integer(source->overview, "started_at");
    int64_t end = row_integer(source->overview, "ended_at");
    if (options->since)
        TRY(moment_parse(options->since, start, end, &scope->since));
    if (options->until)
        TRY(moment_parse(options->until, start, end, &scope->until));
    if (start && scope->until && scope->since > scope->until)
        return error_usage("--since %s is later than --until %s.", options->since, options->until);
    return NULL;
}

static struct error *check_choices(const struct source *source, const struct scope *scope)
{
    if (row_integer(source->overview, "processes") == 0 && scope->process)
        return error_advise(error_new("%s has no process %ld.", source->name, scope->process),
                            "The stats command lists its processes.");
    if (row_integer(source->overview, "processes") == 0)
        return error_new("%s holds no process.", source->name);

    int64_t matches = 0;
    TRY(statement_integer(source->database,
                          "SELECT count(*) FROM main.snapshots"
                          " WHERE id = ? AND process_id IN (SELECT id FROM processes)",
                          VALUES(value_integer(scope->snapshot)), &matches));
    if (scope->snapshot && matches == 0)
        return error_advise(error_new("%s has no snapshot %ld%s.", source->name, scope->snapshot,
                                      scope->process ? " of that process" : ""),
                            "The query `SELECT * FROM snapshots` lists them.");
    return NULL;
}

static int should_interrupt(void *console)
{
    return console_poll_closed(console);
}

struct error *source_narrow(struct source *source, const struct invocation *invocation,
                            const char *part)
{
    struct scope scope = invocation->options->scope;
    scope.part = part;
    if (invocation->debugger)
        sqlite3_progress_handler(database_connection(source->database), STEPS_BETWEEN_POLLS,
                                 should_interrupt, invocation->report->console);
    TRY(scope_select_processes(source->database, scope.process));
    TRY(rows_query_one(source->database, sql_overview, NO_VALUES, &source->overview));
    TRY(check_choices(source, &scope));
    TRY(resolve_moments(source, invocation->options, &scope));
    invocation->report->style = (struct table_style){
        .has_several_processes = row_integer(source->overview, "processes") > 1,
        .pauses_are_lower_bounds = row_integer(source->overview, "times_are_lower_bounds"),
    };
    return scope_apply(source->database, &scope);
}
