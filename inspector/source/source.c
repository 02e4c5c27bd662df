#include "inspector/source/source.h"

#include "core_reader/model/ring.h"
#include "core_reader/model/runtime.h"
#include "core_reader/model/sampled_objects.h"
#include "inspector/analysis/analysis.h"
#include "inspector/cli/quantities.h"
#include "inspector/source/debuggee.h"
#include "sql/embedded.h"

#include <unistd.h>

#define UNFINISHED_CAUSES                                                                          \
    "gcwhy was killed or could not write, or the file was copied before the end or without its "   \
    "-wal file."

void warn_if_unfinished(const struct database *database, const char *name, struct report *report)
{
    if (database_recording_state(database) == RECORDING_UNFINISHED)
        report_warn(report,
                    "the recording in %s did not finish, so its end is missing: " UNFINISHED_CAUSES,
                    name);
}

struct error *source_read_history(struct source *source)
{
    const struct history *history = NULL;
    history_clear(source->reader);
    TRY(history_read(source->reader, &history));
    return database_add_history(source->database, source->process_id, history);
}

static struct error *open_history(struct source *source, const struct history **history)
{
    const struct debugger_session *session = source->debugger;
    *history = session ? session->debuggee->history(session->run) : NULL;
    if (*history)
        return NULL;
    TRY(history_reader_open(source->program, &source->reader));
    return source->reader ? history_read(source->reader, history) : NULL;
}

static const char *kind_of(const struct source *source)
{
    if (source->dump)
        return SOURCE_DUMP;
    const struct target_info *info = target_info(source->target);
    if (info->is_core)
        return "core";
    return info->is_running ? "process" : "debugger";
}

/* With --append, a stored history is replaced only by a history that contains all of it. */
static struct error *add_process(struct source *source, const struct history *history)
{
    struct database *database = source->database;
    const struct process *process = &source->program->process;
    TRY(database_find_process(database, process, history, &source->process_id));
    if (source->process_id && history) {
        int64_t earlier_ns = 0;
        TRY(statement_integer(database, sql_process_recorded_ns,
                              VALUES(value_integer(source->process_id)), &earlier_ns));
        source->kept_earlier_history = earlier_ns > 0 && (history->overwritten_events > 0 ||
                                                          history->recorded_ns < earlier_ns);
    } else if (!source->process_id) {
        TRY(database_add_process(database, process, &source->process_id));
        TRY(database_set_source(database, source->process_id, kind_of(source)));
    }
    return history && !source->kept_earlier_history
               ? database_add_history(database, source->process_id, history)
               : NULL;
}

static struct error *load_process(struct source *source, struct needs needs, bool *has_history)
{
    const struct history *history = NULL;
    CLEANUP(error)
    struct error *error = needs.history == HISTORY_UNUSED ? NULL : open_history(source, &history);
    if (error && needs.history == HISTORY_REQUIRED)
        return target_add_likely_cause(source->target, g_steal_pointer(&error));
    *has_history = history || source->reader;
    TRY(add_process(source, error ? NULL : history));
    if (source->debugger &&
        source->debugger->debuggee->time_flags(source->debugger->run) & RING_TIMES_ARE_DISTURBED)
        TRY(statement_run(source->database, sql_process_mark_disturbed,
                          VALUES(value_integer(source->process_id))));
    /* The warnings are stored so that an export repeats them. */
    g_autoptr(GPtrArray) warnings = history ? target_warnings(source->target) : NULL;
    while (warnings && warnings->len > 0)
        TRY(database_add_warning(source->database, source->process_id,
                                 error_to_text(g_ptr_array_steal_index(warnings, 0))));
    if (!error)
        return NULL;
    error_context(error, "the history cannot be read");
    return database_add_warning(source->database, source->process_id,
                                error_to_text(g_steal_pointer(&error)));
}

static struct error *load_cached_snapshot(struct source *source, unsigned parts)
{
    const struct snapshot *whole = NULL;
    TRY(debuggee_snapshot(source->debugger, &whole));
    struct snapshot wanted = *whole;
    wanted.parts = parts | SNAPSHOT_COUNTERS;
    source->heap = whole->heap;
    return database_add_snapshot(source->database, source->process_id, &wanted);
}

static struct error *load_snapshot(struct source *source, unsigned parts)
{
    if (source->is_borrowed && parts & SNAPSHOT_HEAP)
        return load_cached_snapshot(source, parts);
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    TRY(program_snapshot(source->program, parts, &snapshot));
    sampled_objects_add(snapshot, source->program, source->reader);
    if (snapshot->heap)
        TRY(analyse_snapshot(snapshot));
    TRY(database_add_snapshot(source->database, source->process_id, snapshot));
    source->heap = g_steal_pointer(&snapshot->heap);
    return NULL;
}

struct error *refuse_dump(const struct source *source, const char *missing)
{
    return error_advise(error_new("%s holds a heap dump, which has no %s.", source->name, missing),
                        "The commands heap, top, why, diff, export, sql and `allocs --sort live` "
                        "read a dump. For the "
                        "others, give a core, -p PID, or a database from `gcwhy record`.");
}

static struct error *load_dump(struct source *source, struct needs needs)
{
    unsigned parts = needs.parts | needs.parts_without_history;
    if (!(parts & SNAPSHOT_HEAP) && needs.history == HISTORY_REQUIRED)
        return refuse_dump(source, "history of collections");
    if (!(parts & SNAPSHOT_HEAP) && parts)
        return refuse_dump(source, "counters or stacks");
    TRY(add_process(source, NULL));
    return parts ? load_snapshot(source, parts) : NULL;
}

struct error *source_load(struct source *source, struct needs needs)
{
    source->parts = needs.parts;
    if (!source->program)
        return NULL;
    if (!source->database)
        TRY(database_create_temporary(&source->database));
    if (source->dump)
        return load_dump(source, needs);
    bool has_history = false;
    TRY(load_process(source, needs, &has_history));
    unsigned parts = needs.parts | (has_history ? 0 : needs.parts_without_history);
    return parts ? load_snapshot(source, parts) : NULL;
}

struct error *source_add_snapshot(struct source *source, unsigned parts)
{
    source->parts |= parts;
    return source->reader ? load_snapshot(source, parts) : NULL;
}

static struct error *open_database(struct source *source, const char *path)
{
    source->name = g_strdup(path);
    TRY(database_open(path, &source->database));
    /* All queries of a report see the same rows, even while a recording adds more. */
    return statement_begin_transaction(source->database);
}

static bool looks_like_pid(const char *path)
{
    return g_ascii_string_to_unsigned(path, 10, 1, INT32_MAX, NULL, NULL) &&
           access(path, F_OK) != 0;
}

static struct error *open_core_or_dump(struct source *source, const struct options *options)
{
    CLEANUP(input) struct input *input = NULL;
    TRY(input_open(options->path, &input));
    TRY(program_open_dump(input, &source->program));
    if (!source->program)
        return target_open_input(input, &options->files, &source->target);
    source->name = g_strdup(input->name);
    source->dump = g_steal_pointer(&input);
    const char *runtime = source->program->process.runtime;
    if (options->recorder.runtime && !g_str_equal(options->recorder.runtime, runtime))
        return error_advise(error_usage("%s is a heap dump of %s.", source->name, runtime),
                            "Leave --runtime out.");
    return NULL;
}

static struct error *open_operand(struct source *source, const struct options *options)
{
    if (options->pid)
        return target_open_process((pid_t)options->pid, &options->files, &source->target);
    if (input_is_stream(options->path))
        return open_core_or_dump(source, options);
    enum database_format format = FORMAT_OTHER;
    struct error *error = database_identify(options->path, &format);
    if (error && looks_like_pid(options->path))
        return error_advise(error, "For a live process, give -p %s.", options->path);
    if (error)
        return error_advise(error, "Give a core file, a gcwhy database, or -p PID.");
    if (format == FORMAT_OTHER)
        return open_core_or_dump(source, options);
    if (options->recorder.runtime)
        return error_advise(
            error_usage("--runtime applies to cores and processes, and %s is a database.",
                        options->path),
            "Choose among its processes with --process PID.");
    return open_database(source, options->path);
}

static struct error *open_debugged(struct source *source, const struct debugger_session *session,
                                   const struct options *options)
{
    struct file_options files = options->files;
    if (session->saved) {
        source->name = g_strdup("the last run");
        return database_clone(session->saved, &source->database);
    }
    source->debugger = session;
    bool has_build = options->build_directories && options->build_directories->len > 0;
    if (files.executable || files.sysroot || options->recorder.runtime || has_build)
        return debuggee_open_target(session, files, &source->target);
    TRY(debuggee_program(session, &source->program));
    source->is_borrowed = true;
    source->target = source->program->target;
    return NULL;
}

void note_dump(const char *runtime_name, struct report *report)
{
    const struct runtime *runtime = runtime_named(runtime_name);
    if (runtime && runtime->dump_note)
        report_note(report, "%s", runtime->dump_note);
}

static void add_program_notes(const struct program *program, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    const char *other =
        invocation->options->recorder.runtime ? NULL : program_other_runtime(program);
    if (other)
        report_note(report,
                    "This report is about %s. The process has %s too, which --runtime %s reads.",
                    program->process.runtime, other, other);
    if (program->untested_note)
        report_note(report, "%s", program->untested_note);
    g_autoptr(GPtrArray) warnings = target_warnings(program->target);
    while (warnings->len > 0)
        report_warn(report, "%s", error_to_text(g_ptr_array_steal_index(warnings, 0)));
    const char *file = target_file_without_id(program->target);
    if (file)
        report_note(report,
                    "%s has no build id, so only its first page shows that it is the "
                    "file that made the core.",
                    file);
}

struct error *source_connect(const struct invocation *invocation, struct source **source)
{
    CLEANUP(source) struct source *opened = g_new0(struct source, 1);
    if (invocation->debugger)
        TRY(open_debugged(opened, invocation->debugger, invocation->options));
    else
        TRY(open_operand(opened, invocation->options));
    if (opened->target)
        opened->name = g_strdup(target_info(opened->target)->name);
    if (opened->target && !opened->program) {
        TRY(program_open_as(opened->target, invocation->options->recorder.runtime,
                            &opened->program));
        opened->program->build_directories = invocation->options->build_directories;
    }
    if (opened->dump && invocation->report)
        note_dump(opened->program->process.runtime, invocation->report);
    if (opened->target && invocation->report)
        add_program_notes(opened->program, invocation);
    if (opened->database && invocation->report)
        warn_if_unfinished(opened->database, opened->name, invocation->report);
    *source = g_steal_pointer(&opened);
    return NULL;
}

struct error *source_open(const struct invocation *invocation, struct needs needs,
                          struct source **source)
{
    TRY(source_connect(invocation, source));
    return source_load(*source, needs);
}

void source_drop_heap(struct source *source)
{
    if (source->heap && !source->is_borrowed)
        heap_destroy(source->heap);
    source->heap = NULL;
}

void source_destroy(struct source *source)
{
    g_clear_pointer(&source->reader, history_reader_destroy);
    if (!source->is_borrowed) {
        g_clear_pointer(&source->program, program_destroy);
        g_clear_pointer(&source->target, target_destroy);
    }
    g_clear_pointer(&source->dump, input_destroy);
    g_clear_pointer(&source->database, database_destroy);
    source_drop_heap(source);
    json_decref(source->chosen_snapshot);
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
        return error_new("%s holds no process%s", source->name,
                         database_recording_state(source->database) == RECORDING_UNFINISHED
                             ? ", since its recording did not finish: " UNFINISHED_CAUSES
                             : ".");

    int64_t matches = 0;
    TRY(statement_integer(source->database, sql_snapshot_exists,
                          VALUES(value_integer(scope->snapshot)), &matches));
    if (scope->snapshot && matches == 0)
        return error_advise(error_new("%s has no snapshot %ld%s.", source->name, scope->snapshot,
                                      scope->process ? " of that process" : ""),
                            "The query `SELECT * FROM snapshots` lists them.");
    return NULL;
}

struct error *source_apply_scope(struct source *source, const struct invocation *invocation,
                                 const char *part)
{
    struct scope scope = invocation->options->scope;
    scope.part = part;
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
