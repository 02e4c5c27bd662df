/* What GDB's own commands, functions and printers ask of the library. A question and its answer are
 * JSON objects, in which an address is a signed number. */
#include "core_reader/model/heap.h"
#include "core_reader/model/runtime.h"
#include "core_reader/native/functions.h"
#include "inspector/cli/interruption.h"
#include "inspector/debugger/measure.h"
#include "inspector/process/launch.h"
#include "inspector/reports/value.h"
#include "inspector/source/debuggee.h"

#include <sqlite3.h>

struct question {
    const struct debugger_session *session;
    const json_t *arguments;
    json_t *answer;
    struct report *report;
    struct program *program;
    bool is_live;
};

/* Where the program for a question comes from. */
enum origin {
    NO_PROGRAM,
    AT_TRAP,     /* the tracker's, as quickly as can be */
    AT_STOP,     /* the tracker's with its mappings up to date; or a core's */
    WHOLE,       /* with all its threads */
    EVEN_UNBORN, /* as AT_STOP; or the executable's files, until the process has its runtime */
};

static void answer_number(struct question *question, const char *key, uint64_t number)
{
    json_object_set_new(question->answer, key, json_integer((json_int_t)number));
}

static uint64_t number_in(const struct question *question, const char *key)
{
    return (uint64_t)row_optional_integer(question->arguments, key);
}

static struct error *describe_runtime(struct question *question)
{
    const struct program *program = question->program;
    json_object_update_new(
        question->answer,
        json_pack("{ss ss s[ii] si sb sb}", "runtime", program->process.runtime, "mode",
                  program->process.mode, "stop_signals", program->stop_signals[0],
                  program->stop_signals[1], "watched_size",
                  (int)program->runtime->debugger_ops->watched_size, "is_live", question->is_live,
                  "has_recorder",
                  question->is_live && tracker_finds_recorder(question->session->tracker)));
    return NULL;
}

static struct error *record(struct question *question)
{
    return tracker_record(question->session->tracker);
}

static struct error *find_start(struct question *question)
{
    struct program *program = question->program;
    const struct debugger_ops *stops = program->runtime->debugger_ops;
    struct symbol sign = {0};
    if (stops->sign_of_life)
        target_symbol(program->target, stops->sign_of_life, &sign);
    answer_number(question, "place", stops->start_place(program, number_in(question, "kinds")));
    answer_number(question, "sign_of_life", sign.start);
    return NULL;
}

static bool holds_function(const GArray *frames, const char *pattern)
{
    for (size_t i = 0; i < frames->len; i++) {
        const char *function = g_array_index(frames, struct frame, i).function;
        if (g_str_equal(pattern, function) || sqlite3_strglob(pattern, function) == 0)
            return true;
    }
    return false;
}

static void print_start(struct report *report, const struct start *start)
{
    g_autoptr(json_t) rows = json_array();
    json_t *site = NULL;
    for (size_t i = 0; i < start->frames->len; i++) {
        const struct frame *frame = &g_array_index(start->frames, struct frame, i);
        json_t *row = json_pack("{ss ss? so}", "function", frame->function, "file", frame->file,
                                "line", frame->line ? json_integer(frame->line) : json_null());
        json_array_append_new(rows, row);
        if (!site && !frame->is_library)
            site = json_pack("{sO sO sO ss?}", "function", json_object_get(row, "function"), "file",
                             json_object_get(row, "file"), "line", json_object_get(row, "line"),
                             "via", i ? frame[-1].function : NULL);
    }
    g_autofree char *trigger = site ? formatted(format_site, site, "function") : NULL;
    const char *kind = start->kinds & STARTS_MINOR ? "minor" : "major";
    report_printf(report, "A %s collection starts (cause %s)%s%s\n",
                  start->kinds & STARTS_COMPACTION ? "compacting" : kind, start->cause,
                  site ? ", triggered by " : ".", trigger ?: "");
    report_frames(report, rows);
    json_decref(site);
}

/* Prints the collection if it is one of those asked for, and not the one that was printed last. */
static struct error *test_start(struct question *question)
{
    const char *cause = row_optional_text(question->arguments, "cause");
    const char *under = row_optional_text(question->arguments, "under");
    unsigned kinds = number_in(question, "kinds");
    g_autoptr(GArray) frames = frames_create();
    struct start start = {.frames = frames};
    tracker_note_disturbance(question->session->tracker);
    TRY(question->program->runtime->debugger_ops->describe_start(question->program, kinds, &start));
    answer_number(question, "number", start.number);
    if (start.kinds & kinds && (!start.number || start.number != number_in(question, "number")) &&
        (!cause || g_str_equal(cause, start.cause)) && (!under || holds_function(frames, under)))
        print_start(question->report, &start);
    return NULL;
}

static struct error *find_functions(struct question *question)
{
    const char *prefix = row_optional_text(question->arguments, "prefix");
    g_autoptr(GArray) functions =
        prefix ? functions_starting(question->program, prefix)
               : functions_named(question->program, row_optional_text(question->arguments, "name"));
    json_t *rows = json_array();
    for (size_t i = 0; i < functions->len; i++) {
        const struct function *function = &g_array_index(functions, struct function, i);
        json_array_append_new(rows, json_pack("{ss so sI}", "name", function->name, "symbol",
                                              json_from_text(function->symbol), "address",
                                              question->is_live ? (json_int_t)function->start : 0));
    }
    json_object_set_new(question->answer, "functions", rows);
    return NULL;
}

static struct error *pass_trap(struct question *question)
{
    struct tracker *tracker = question->session->tracker;
    const char *function = row_optional_text(question->arguments, "function");
    g_autoptr(GArray) ended = g_array_new(false, false, sizeof(struct measured_call));
    struct error *error = function ? tracker_enter(tracker, intern_text(function), ended)
                                   : tracker_hit(tracker, number_in(question, "address"), ended);
    measure_add_calls(tracker, ended, number_in(question, "prints") ? question->report : NULL);
    return error;
}

static struct error *show_totals(struct question *question)
{
    measure_show_totals(question->session->tracker, question->report);
    return NULL;
}

static struct error *count_collections(struct question *question)
{
    struct meter meter = UNKNOWN_METER;
    TRY(question->program->runtime->debugger_ops->read_meter(question->program, 0, &meter));
    answer_number(question, "all", meter.collections);
    answer_number(question, "minor", meter.minor);
    answer_number(question, "major", meter.major);
    answer_number(question, "compaction", meter.compactions);
    return NULL;
}

static struct error *show_value(struct question *question)
{
    const char *runtime = row_optional_text(question->arguments, "runtime");
    if (runtime && !g_str_equal(runtime, question->program->process.runtime))
        return error_new("that is not a value of this runtime.");
    g_autoptr(GString) text = g_string_new(NULL);
    struct shown_value value = shown_value_within((int64_t)number_in(question, "depth"),
                                                  (int64_t)number_in(question, "limit"), text);
    value.at = number_in(question, "address");
    value.is_value = runtime;
    TRY(program_show(question->program, &value));
    g_autoptr(GString) line = g_string_new(NULL);
    append_printable(line, text->str);
    if (value.caveat)
        g_string_append_printf(line, " <%s>", value.caveat);
    json_object_set_new(question->answer, "text", json_from_text(line->str));
    answer_number(question, "size", value.size);
    return NULL;
}

static struct error *find_retained(struct question *question)
{
    const struct snapshot *snapshot = NULL;
    TRY(debuggee_snapshot(question->session, &snapshot));
    for (size_t i = 0; i < snapshot->warnings->len; i++) {
        const struct warning *warning = &g_array_index(snapshot->warnings, struct warning, i);
        if (warning->part == SNAPSHOT_HEAP && !snapshot->heap)
            return error_new("%s", warning->message);
        if (warning->part == SNAPSHOT_HEAP)
            console_warn(question->report->console, warning->message);
    }
    const struct heap *heap = snapshot->heap;
    object_id object = heap ? heap_find_around(heap, number_in(question, "address")) : NO_OBJECT;
    if (object == NO_OBJECT)
        return error_new("%#lx is not in an object of the collected heap.",
                         number_in(question, "address"));
    answer_number(question, "size",
                  heap->flags[object] & OBJECT_IS_REACHED ? heap->retained_sizes[object] : 0);
    return NULL;
}

static const struct topic {
    const char *name;
    enum origin origin;
    struct error *(*answer)(struct question *question);
} TOPICS[] = {
    {"trap", AT_TRAP, pass_trap},
    {"test_start", AT_TRAP, test_start},
    {"count", AT_TRAP, count_collections},
    {"runtime", EVEN_UNBORN, describe_runtime},
    {"functions", EVEN_UNBORN, find_functions},
    {"start", AT_STOP, find_start},
    {"record", AT_STOP, record},
    {"value", AT_STOP, show_value},
    {"retained", WHOLE, find_retained},
    {"totals", NO_PROGRAM, show_totals},
};

static struct error *find_program(struct question *question, enum origin origin)
{
    const struct debugger_session *session = question->session;
    if (origin == NO_PROGRAM)
        return NULL;
    if (origin == WHOLE || !session->inferior)
        return debuggee_program(session, &question->program);
    TRY(tracker_program(session, &question->program));
    question->is_live = true;
    return origin == AT_TRAP ? NULL : target_refresh(question->program->target);
}

static struct error *answer(struct question *question, const struct topic *topic)
{
    const char *executable = question->session->executable;
    CLEANUP(error) struct error *error = find_program(question, topic->origin);
    if (!error)
        return topic->answer(question);
    if (topic->origin != EVEN_UNBORN || !executable)
        return g_steal_pointer(&error);
    CLEANUP(target) struct target *files = NULL;
    CLEANUP(program) struct program *program = NULL;
    TRY(launch_open_files(executable, &files));
    TRY(program_open(files, &program));
    question->program = program;
    question->is_live = false;
    return topic->answer(question);
}

static struct error *dispatch(struct question *question)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TOPICS); i++) {
        if (g_strcmp0(TOPICS[i].name, row_optional_text(question->arguments, "topic")) == 0)
            return answer(question, &TOPICS[i]);
    }
    return error_new("that is not valid UTF-8.");
}

void gcwhy_debugger_ask(const char *text, const struct debugger_session *session,
                        console_sink *sink, void (*reply)(const char *text))
{
    g_autoptr(json_t) arguments = json_loads(text, 0, NULL);
    g_autoptr(json_t) answered = json_object();
    CLEANUP(console) struct console *console = console_create(sink);
    CLEANUP(report)
    struct report *report =
        report_create(console, row_optional_integer(arguments, "json") ? RENDER_JSON : RENDER_TEXT);
    /* A trap must not be left half handled, so only what is asked at a stop can be interrupted. */
    bool is_long = g_strcmp0(row_optional_text(arguments, "topic"), "retained") == 0;
    if (is_long)
        interruption_watch(console, true);
    struct error *error = dispatch(&(struct question){session, arguments, answered, report});
    if (is_long)
        interruption_end_watch();
    command_conclude(console, error);
    g_autofree char *dumped = json_dumps(answered, JSON_COMPACT);
    reply(dumped);
}
