/* Serves the requests of the extension's commands, convenience functions and pretty printer. A
 * request and its reply are JSON objects, in which an address is a signed number. */
#include "core_reader/model/heap.h"
#include "core_reader/model/runtime.h"
#include "core_reader/native/functions.h"
#include "inspector/cli/interruption.h"
#include "inspector/debugger/measure.h"
#include "inspector/process/launch.h"
#include "inspector/reports/value.h"
#include "inspector/source/debuggee.h"

#include <sqlite3.h>

struct request {
    const struct debugger_session *session;
    const json_t *arguments;
    json_t *reply;
    struct report *report;
    struct program *program;
    bool is_live;
};

/* Where the program for a request comes from. */
enum origin {
    NO_PROGRAM,
    AT_BREAKPOINT, /* the run's program, with nothing read again */
    AT_STOP,       /* the run's program with its mappings read again, or a core's */
    ALL_THREADS,   /* a program with all its threads */
    OR_FILES,      /* as AT_STOP, or from the executable's files if no runtime is loaded yet */
};

static void reply_number(struct request *request, const char *key, uint64_t number)
{
    json_object_set_new(request->reply, key, json_integer((json_int_t)number));
}

static uint64_t number_in(const struct request *request, const char *key)
{
    return (uint64_t)row_optional_integer(request->arguments, key);
}

static struct error *describe_runtime(struct request *request)
{
    const struct program *program = request->program;
    json_object_update_new(
        request->reply,
        json_pack("{ss ss s[ii] si sb sb}", "runtime", program->process.runtime, "mode",
                  program->process.mode, "stop_signals", program->stop_signals[0],
                  program->stop_signals[1], "watched_size",
                  (int)program_debugger_ops(program)->watched_size, "is_live", request->is_live,
                  "has_recorder", request->is_live && run_has_recorder(request->session->run)));
    return NULL;
}

static struct error *record(struct request *request)
{
    return run_record(request->session->run);
}

static struct error *find_start(struct request *request)
{
    struct program *program = request->program;
    const struct debugger_ops *ops = program_debugger_ops(program);
    struct symbol ready = {0};
    if (ops->sign_of_life)
        target_symbol(program->target, ops->sign_of_life, &ready);
    reply_number(request, "address", ops->start_breakpoint(program, number_in(request, "kinds")));
    reply_number(request, "ready_function", ready.start);
    return NULL;
}

static bool matches(const char *pattern, const char *function)
{
    return g_str_equal(pattern, function) || sqlite3_strglob(pattern, function) == 0;
}

static bool holds_function(const GArray *frames, const char *pattern)
{
    for (size_t i = 0; i < frames->len; i++) {
        const char *function = g_array_index(frames, struct frame, i).function;
        if (matches(pattern, function) || matches(pattern, function_display_name(function)))
            return true;
    }
    return false;
}

static void print_start(struct report *report, const struct collection_start *start)
{
    g_autoptr(json_t) rows = json_array();
    json_t *site = NULL;
    for (size_t i = 0; i < start->frames->len; i++) {
        const struct frame *frame = &g_array_index(start->frames, struct frame, i);
        json_t *row =
            json_pack("{ss ss? so}", "function", function_display_name(frame->function), "file",
                      frame->file, "line", frame->line ? json_integer(frame->line) : json_null());
        json_array_append_new(rows, row);
        if (!site && !frame->is_library)
            site = json_pack("{sO sO sO ss?}", "function", json_object_get(row, "function"), "file",
                             json_object_get(row, "file"), "line", json_object_get(row, "line"),
                             "via", i ? function_display_name(frame[-1].function) : NULL);
    }
    g_autofree char *trigger = site ? formatted(format_site, site, "function") : NULL;
    const char *kind = start->kinds & STARTS_MINOR ? "minor" : "major";
    report_printf(report, "A %s collection starts (cause %s)%s%s\n",
                  start->kinds & STARTS_COMPACTION ? "compacting" : kind, start->cause,
                  site ? ", triggered by " : ".", trigger ?: "");
    report_frames(report, rows);
    json_decref(site);
}

/* Prints the starting collection if it passes gc-break's filter and has not been printed yet. */
static struct error *test_start(struct request *request)
{
    const char *cause = row_optional_text(request->arguments, "cause");
    const char *under = row_optional_text(request->arguments, "under");
    unsigned kinds = number_in(request, "kinds");
    g_autoptr(GArray) frames = frames_create();
    struct collection_start start = {.frames = frames};
    run_mark_disturbed(request->session->run);
    TRY(program_debugger_ops(request->program)->describe_start(request->program, kinds, &start));
    reply_number(request, "number", start.number);
    frames_favour_application(frames);
    if (start.kinds & kinds && (!start.number || start.number != number_in(request, "number")) &&
        (!cause || g_str_equal(cause, start.cause)) && (!under || holds_function(frames, under)))
        print_start(request->report, &start);
    return NULL;
}

static struct error *find_functions(struct request *request)
{
    const char *prefix = row_optional_text(request->arguments, "prefix");
    g_autoptr(GArray) functions =
        prefix ? functions_starting(request->program, prefix)
               : functions_named(request->program, row_optional_text(request->arguments, "name"));
    json_t *rows = json_array();
    for (size_t i = 0; i < functions->len; i++) {
        const struct function *function = &g_array_index(functions, struct function, i);
        json_array_append_new(rows, json_pack("{ss so sI}", "name", function->name, "symbol",
                                              json_from_text(function->symbol), "address",
                                              request->is_live ? (json_int_t)function->start : 0));
    }
    json_object_set_new(request->reply, "functions", rows);
    return NULL;
}

static struct error *handle_hit(struct request *request)
{
    struct inferior_run *run = request->session->run;
    const char *function = row_optional_text(request->arguments, "function");
    g_autoptr(GArray) ended = g_array_new(false, false, sizeof(struct measured_call));
    struct error *error = function ? run_enter(run, intern_text(function), ended)
                                   : run_hit(run, number_in(request, "address"), ended);
    measure_add_calls(run, ended, number_in(request, "prints") ? request->report : NULL);
    return error;
}

static struct error *show_totals(struct request *request)
{
    measure_show_totals(request->session->run, request->report);
    return NULL;
}

static struct error *count_collections(struct request *request)
{
    struct gc_totals totals = UNKNOWN_GC_TOTALS;
    TRY(program_debugger_ops(request->program)->read_gc_totals(request->program, 0, &totals));
    reply_number(request, "all", totals.collections);
    reply_number(request, "minor", totals.minor);
    reply_number(request, "major", totals.major);
    reply_number(request, "compaction", totals.compactions);
    return NULL;
}

static struct error *show_value(struct request *request)
{
    const char *runtime = row_optional_text(request->arguments, "runtime");
    if (runtime && !g_str_equal(runtime, request->program->process.runtime))
        return error_new("that is not a value of this runtime.");
    g_autoptr(GString) text = g_string_new(NULL);
    struct printed_value value = shown_value_within((int64_t)number_in(request, "depth"),
                                                    (int64_t)number_in(request, "limit"), text);
    value.at = number_in(request, "address");
    value.is_value = runtime;
    value.search_limit = number_in(request, "search_limit");
    TRY(program_show(request->program, &value));
    g_autoptr(GString) line = g_string_new(NULL);
    append_printable(line, text->str);
    if (value.warning)
        g_string_append_printf(line, " <%s>", value.warning);
    json_object_set_new(request->reply, "text", json_from_text(line->str));
    reply_number(request, "size", value.size);
    return NULL;
}

static struct error *find_retained(struct request *request)
{
    const struct snapshot *snapshot = NULL;
    TRY(debuggee_snapshot(request->session, &snapshot));
    for (size_t i = 0; i < snapshot->warnings->len; i++) {
        const struct warning *warning = &g_array_index(snapshot->warnings, struct warning, i);
        if (warning->part == SNAPSHOT_HEAP && !snapshot->heap)
            return error_new("%s", warning->message);
        if (warning->part == SNAPSHOT_HEAP)
            console_warn(request->report->console, warning->message);
    }
    const struct heap *heap = snapshot->heap;
    object_id object = heap ? heap_find_around(heap, number_in(request, "address")) : NO_OBJECT;
    if (object == NO_OBJECT)
        return error_new("%#lx is not in an object of the collected heap.",
                         number_in(request, "address"));
    reply_number(request, "size",
                 heap->flags[object] & OBJECT_IS_REACHED ? heap_retained_size(heap, object) : 0);
    return NULL;
}

static const struct request_type {
    const char *name;
    enum origin origin;
    struct error *(*handle)(struct request *request);
    bool needs_debugger_ops;
} REQUEST_TYPES[] = {
    {"hit", AT_BREAKPOINT, handle_hit, true},
    {"test_start", AT_BREAKPOINT, test_start, true},
    {"count", AT_BREAKPOINT, count_collections, true},
    {"runtime", OR_FILES, describe_runtime, true},
    {"functions", OR_FILES, find_functions},
    {"start", AT_STOP, find_start, true},
    {"record", AT_STOP, record},
    {"value", AT_STOP, show_value},
    {"retained", ALL_THREADS, find_retained},
    {"totals", NO_PROGRAM, show_totals},
};

static struct error *find_program(struct request *request, enum origin origin)
{
    const struct debugger_session *session = request->session;
    if (origin == NO_PROGRAM)
        return NULL;
    if (origin == ALL_THREADS || !session->inferior)
        return debuggee_program(session, &request->program);
    TRY(run_program(session, &request->program));
    request->is_live = true;
    return origin == AT_BREAKPOINT ? NULL : target_refresh(request->program->target);
}

static struct error *call_handler(struct request *request, const struct request_type *type)
{
    const struct program *program = request->program;
    if (program && type->needs_debugger_ops && !program->runtime->debugger_ops)
        return error_new("GDB cannot follow the collections of %s.", program->process.runtime);
    return type->handle(request);
}

static struct error *serve(struct request *request, const struct request_type *type)
{
    const char *executable = request->session->executable;
    CLEANUP(error) struct error *error = find_program(request, type->origin);
    if (!error)
        return call_handler(request, type);
    if (type->origin != OR_FILES || !executable)
        return g_steal_pointer(&error);
    CLEANUP(target) struct target *files = NULL;
    CLEANUP(program) struct program *program = NULL;
    TRY(launch_open_files(executable, &files));
    TRY(program_open(files, &program));
    request->program = program;
    request->is_live = false;
    return call_handler(request, type);
}

static struct error *dispatch(struct request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(REQUEST_TYPES); i++) {
        if (g_strcmp0(REQUEST_TYPES[i].name, row_optional_text(request->arguments, "request")) == 0)
            return serve(request, &REQUEST_TYPES[i]);
    }
    return error_new("that is not valid UTF-8.");
}

void gcwhy_debugger_request(const char *text, const struct debugger_session *session,
                            console_sink *sink, void (*receive)(const char *text))
{
    g_autoptr(json_t) arguments = json_loads(text, 0, NULL);
    g_autoptr(json_t) result = json_object();
    CLEANUP(console) struct console *console = console_create(sink);
    CLEANUP(report)
    struct report *report =
        report_create(console, row_optional_integer(arguments, "json") ? RENDER_JSON : RENDER_TEXT);
    /* A hit must not be left half handled, so only the one slow request can be interrupted. */
    bool is_long = g_strcmp0(row_optional_text(arguments, "request"), "retained") == 0;
    if (is_long)
        interruption_watch(console, true);
    struct error *error = dispatch(&(struct request){session, arguments, result, report});
    if (is_long)
        interruption_end_watch();
    command_print_error(console, error);
    g_autofree char *dumped = json_dumps(result, JSON_COMPACT);
    receive(dumped);
}
