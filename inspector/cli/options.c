#include "inspector/cli/options.h"

#include "core_reader/model/runtime.h"
#include "inspector/cli/quantities.h"
#include "inspector/output/format.h"

#include <getopt.h>

enum option_type {
    TYPE_FLAG,     /* bool */
    TYPE_TEXT,     /* const char * */
    TYPE_TEXTS,    /* GPtrArray * */
    TYPE_MOMENT,   /* const char *, whose syntax is checked */
    TYPE_ADDRESS,  /* const char *, whose syntax is checked */
    TYPE_RUNTIME,  /* const char *, whose syntax is checked */
    TYPE_DURATION, /* int64_t, like the types below */
    TYPE_LIMIT,    /* a duration from 1 ns to 1 minute */
    TYPE_PERIOD,   /* a duration of at least 1 ms, by default in seconds */
    TYPE_SIZE,
    TYPE_AMOUNT,   /* a size that is not 0 */
    TYPE_INTERVAL, /* a size that may be left out */
    TYPE_COUNT,
    TYPE_ID,
};

struct definition {
    const char *name;
    const char *argument;
    size_t offset;
    const char *help;
    enum option_type type;
    unsigned group; /* 0 for every command */
    char letter;
};

#define AT(member) offsetof(struct options, member)

static const struct definition DEFINITIONS[] = {
    {"max", "LIMIT", AT(maxima),
     "a limit such as p99=20ms, or with --against allocated=+5%; repeatable", TYPE_TEXTS,
     OPTIONS_CHECK},
    {"against", "FILE", AT(against), "the earlier source that a limit with + or - refers to",
     TYPE_TEXT, OPTIONS_CHECK},
    {"max-memory", "SIZE", AT(max_memory),
     "the most memory that a process may use; by default twice its present peak", TYPE_AMOUNT,
     OPTIONS_TUNE},
    {"max-time", "TIME", AT(max_time_ns), "the time for all runs together; by default 10m",
     TYPE_PERIOD, OPTIONS_TUNE},
    {"by", "KEY", AT(by), "group by line (the default), function, caller, stack, cause or process",
     TYPE_TEXT, OPTIONS_SITES},
    {"sort", "KEY", AT(sort), "rank by collections (the default) or pause", TYPE_TEXT,
     OPTIONS_SITES},
    {"by", "KEY", AT(by), "group by line (the default), function, caller, stack or process",
     TYPE_TEXT, OPTIONS_ALLOCS},
    {"sort", "KEY", AT(sort), "rank by the bytes allocated (the default), promoted or live",
     TYPE_TEXT, OPTIONS_ALLOCS},
    {"by", "KEY", AT(by), "break the pauses down by thread (the default) or process", TYPE_TEXT,
     OPTIONS_PAUSES},
    {"only", "GLOB", AT(only), "show only the rows whose function matches", TYPE_TEXT,
     OPTIONS_SITES | OPTIONS_ALLOCS},
    {"under", "FUNCTION", AT(scope.under), "count only stacks that hold this function or glob",
     TYPE_TEXT, OPTIONS_SITES | OPTIONS_ALLOCS | OPTIONS_CHECK},
    {"skip", "GLOB", AT(scope.skips),
     "treat matching functions or files as library code; repeatable", TYPE_TEXTS, OPTIONS_SKIP},
    {"app", "DIR", AT(scope.application_directories),
     "treat only the code under this directory as your own; repeatable", TYPE_TEXTS, OPTIONS_SKIP},
    {"type", "TYPE", AT(type), "the objects of this type, or of those that match a glob", TYPE_TEXT,
     OPTIONS_TYPE},
    {"under", "ADDRESS", AT(under_object), "only what this object or holder retains", TYPE_ADDRESS,
     OPTIONS_UNDER_OBJECT},
    {"depth", "N", AT(depth), "go at most N levels deep", TYPE_ID, OPTIONS_DEPTH},
    {"from", "N", AT(from), "this snapshot of the older source", TYPE_ID, OPTIONS_FROM},
    {"file", "FILE", AT(script), "run the script in this file; - for standard input", TYPE_TEXT,
     OPTIONS_SCRIPT, 'f'},
    {"limit", "N", AT(limit), "show at most N rows; 0 for all", TYPE_COUNT, OPTIONS_LIMIT},
    {"follow", NULL, AT(wants_follow), "keep printing a live process's new collections", TYPE_FLAG,
     OPTIONS_FOLLOW, 'f'},
    {"output", "FILE", AT(output), "the file to write", TYPE_TEXT, OPTIONS_OUTPUT, 'o'},
    {"pid", "PID", AT(pid), "record a process that is running already", TYPE_ID, OPTIONS_RECORDING,
     'p'},
    {"duration", "S", AT(recording.duration_ns), "with -p, stop after S seconds or, say, 5m",
     TYPE_PERIOD, OPTIONS_RECORDING},
    {"force", NULL, AT(recording.is_forced),
     "with -p, attach despite seccomp, a blocked write or a memory limit", TYPE_FLAG,
     OPTIONS_RECORDING},
    {"heap", NULL, AT(recording.drain.wants_last_heap), "take a heap snapshot at the end",
     TYPE_FLAG, OPTIONS_RECORDING},
    {"heap-every", "S", AT(recording.drain.heap_interval_ns),
     "take a heap snapshot every S seconds", TYPE_PERIOD, OPTIONS_RECORDING},
    {"heap-at", "SIZE", AT(recording.drain.heap_threshold),
     "take a heap snapshot when resident memory passes SIZE, such as 2G", TYPE_AMOUNT,
     OPTIONS_RECORDING},
    {"max-size", "SIZE", AT(recording.drain.max_size),
     "drop the oldest events to keep the database within SIZE", TYPE_AMOUNT, OPTIONS_RECORDING},
    {"allocations", "BYTES", AT(recorder.sampling_interval),
     "sample an allocation every BYTES (default 128K; OCaml 1M); 1 records all", TYPE_INTERVAL,
     OPTIONS_RECORDER},
    {"no-gc", NULL, AT(recorder.wants_no_gc), "start the program with its collector switched off",
     TYPE_FLAG, OPTIONS_RECORDER},
    {"no-children", NULL, AT(recorder.wants_no_children),
     "do not record the processes that the program forks or starts", TYPE_FLAG, OPTIONS_RECORDER},
    {"max-pause", "TIME", AT(recorder.max_pause_ns),
     "ask libgc to collect in steps of this length, such as 1ms", TYPE_LIMIT, OPTIONS_RECORDER},
    {"format", "NAME", AT(format), "sqlite, html, folded, trace or pprof", TYPE_TEXT,
     OPTIONS_EXPORT},
    {"profile", "NAME", AT(profile),
     "triggers, pauses, allocations, live or retained (for folded and pprof)", TYPE_TEXT,
     OPTIONS_EXPORT},
    {"append", NULL, AT(wants_append), "add a snapshot to the database, if there is one", TYPE_FLAG,
     OPTIONS_EXPORT},
    {"strings", NULL, AT(wants_strings),
     "keep keys and each string's first 1024 bytes, secrets included", TYPE_FLAG, OPTIONS_EXPORT},
    {"since", "MOMENT", AT(since),
     "only events from 2s (after the start), -2s (before the end) or 14:03:22", TYPE_MOMENT,
     OPTIONS_EVENTS},
    {"until", "MOMENT", AT(until), "only events up to this moment, written as for --since",
     TYPE_MOMENT, OPTIONS_EVENTS},
    {"longer-than", "TIME", AT(scope.longer_than),
     "only pauses longer than, say, 5ms, and their collections", TYPE_DURATION, OPTIONS_EVENTS},
    {"pid", "PID", AT(pid), "read a live process", TYPE_ID, OPTIONS_SOURCE, 'p'},
    {"exe", "FILE", AT(files.executable), "the program's executable, if it has moved", TYPE_TEXT,
     OPTIONS_FILES},
    {"sysroot", "DIR", AT(files.sysroot), "the root directory that the program ran in", TYPE_TEXT,
     OPTIONS_FILES},
    {"build", "DIR", AT(build_directories), "where OCaml's .cmt and .cmi files are; repeatable",
     TYPE_TEXTS, OPTIONS_MEMORY | OPTIONS_RECORDING},
    {"runtime", "NAME", AT(recorder.runtime), RUNTIME_OPTION_HELP, TYPE_RUNTIME,
     OPTIONS_FILES | OPTIONS_RECORDER | OPTIONS_TUNE},
    {"process", "PID", AT(scope.process), "only this one of a database's processes", TYPE_ID,
     OPTIONS_CHOICE},
    {"snapshot", "N", AT(scope.snapshot), "this snapshot of a database instead of the latest",
     TYPE_ID, OPTIONS_CHOICE},
    {"memory", "SIZE", AT(memory), "use temporary files beyond this much memory", TYPE_SIZE,
     OPTIONS_MEMORY},
    {"json", NULL, AT(wants_json), "print JSON", TYPE_FLAG, OPTIONS_JSON},
    {"csv", NULL, AT(wants_csv), "print CSV, with a line of headings", TYPE_FLAG, OPTIONS_SCRIPT},
    {"help", NULL, AT(wants_help), "print this help", TYPE_FLAG, 0, 'h'},
};

enum {
    DEFINITION_COUNT = G_N_ELEMENTS(DEFINITIONS),
    OPERAND_CODE = 1,
    FIRST_LONG_CODE = 256,
};

static bool is_offered(const struct definition *definition, unsigned groups)
{
    return !definition->group || definition->group & groups;
}

/* The value that getopt_long returns for the option. */
static int code_of(const struct definition *definition)
{
    return definition->letter ?: FIRST_LONG_CODE + (int)(definition - DEFINITIONS);
}

static const struct definition *definition_for(unsigned groups, int code)
{
    for (size_t i = 0; i < DEFINITION_COUNT; i++)
        if (is_offered(&DEFINITIONS[i], groups) && code_of(&DEFINITIONS[i]) == code)
            return &DEFINITIONS[i];
    return NULL;
}

static struct error *parse_number(const char *text, int64_t least, int64_t *number)
{
    if (g_ascii_string_to_signed(text, 10, least, INT32_MAX, number, NULL))
        return NULL;
    return error_usage("'%s' is not a whole number from %ld to %d.", text, least, INT32_MAX);
}

static struct error *parse_interval(const char *text, int64_t *interval)
{
    *interval = DEFAULT_INTERVAL;
    if (!text)
        return NULL;
    TRY(size_parse(text, interval));
    return *interval > 0
               ? NULL
               : error_usage("'%s' is less than a byte; 1 records every allocation.", text);
}

static struct error *parse_limit(const char *text, int64_t *limit)
{
    const int64_t longest = INT64_C(60) * 1000 * 1000 * 1000;
    TRY(duration_parse(text, limit));
    return *limit > 0 && *limit <= longest ? NULL
                                           : error_usage("'%s' is not from 1ns to 1m.", text);
}

static struct error *parse_period(const char *text, int64_t *period)
{
    bool is_plain = *text && !text[strspn(text, "0123456789.")];
    g_autofree char *with_unit = g_strconcat(text, is_plain ? "s" : "", NULL);
    TRY(duration_parse(with_unit, period));
    return *period >= NS_PER_MS ? NULL : error_usage("'%s' is less than 1ms.", text);
}

static struct error *parse_amount(const char *text, int64_t *size)
{
    TRY(size_parse(text, size));
    return *size > 0 ? NULL : error_usage("'%s' is less than a byte.", text);
}

static struct error *store(const struct definition *definition, char *text, void *member)
{
    switch (definition->type) {
    case TYPE_FLAG:
        *(bool *)member = true;
        return NULL;
    case TYPE_TEXT:
        *(const char **)member = text;
        return NULL;
    case TYPE_TEXTS:
        g_ptr_array_add(*(GPtrArray **)member, text);
        return NULL;
    case TYPE_MOMENT:
        *(const char **)member = text;
        return moment_parse(text, 0, 0, &(int64_t){0});
    case TYPE_ADDRESS:
        *(const char **)member = text;
        return address_or_name_check(text);
    case TYPE_RUNTIME:
        *(const char **)member = text;
        return runtime_named(text) ? NULL : error_usage("'%s' is not %s.", text, RUNTIME_NAMES);
    case TYPE_SIZE:
        return size_parse(text, member);
    case TYPE_AMOUNT:
        return parse_amount(text, member);
    case TYPE_PERIOD:
        return parse_period(text, member);
    case TYPE_INTERVAL:
        return parse_interval(text, member);
    case TYPE_DURATION:
        return duration_parse(text, member);
    case TYPE_LIMIT:
        return parse_limit(text, member);
    default:
        return parse_number(text, definition->type == TYPE_ID, member);
    }
}

static struct error *handle_code(unsigned groups, int code, char **arguments,
                                 struct options *options)
{
    if (code == OPERAND_CODE) {
        g_ptr_array_add(options->operands, optarg);
        return NULL;
    }
    if (code == ':')
        return error_usage("%s needs a value.", arguments[optind - 1]);
    const struct definition *definition = definition_for(groups, code);
    if (definition && definition->type == TYPE_ADDRESS && groups & OPTIONS_EXPRESSIONS) {
        options->under_object = optarg;
        return NULL;
    }
    if (definition)
        return error_context(store(definition, optarg, (char *)options + definition->offset),
                             "--%s", definition->name);
    if (optopt && !definition_for(groups, optopt))
        return error_usage("-%c is not an option of %s.", optopt, arguments[0]);
    return error_usage("%s is not an option of %s.", arguments[optind - 1], arguments[0]);
}

static struct error *parse_arguments(unsigned groups, char **arguments, struct options *options)
{
    struct option long_options[DEFINITION_COUNT + 1] = {0};
    struct option *next = long_options;
    g_autoptr(GString) letters = g_string_new(groups & OPTIONS_PROGRAM ? "+:" : "-:");
    for (size_t i = 0; i < DEFINITION_COUNT; i++) {
        const struct definition *definition = &DEFINITIONS[i];
        if (!is_offered(definition, groups))
            continue;
        int has_argument = definition->argument ? required_argument : no_argument;
        if (definition->type == TYPE_INTERVAL)
            has_argument = optional_argument;
        *next++ = (struct option){definition->name, has_argument, NULL, code_of(definition)};
        if (definition->letter)
            g_string_append_printf(letters, "%c%s", definition->letter, has_argument ? ":" : "");
    }

    int count = (int)g_strv_length(arguments);
    optind = 0; /* resets getopt, since GDB runs many commands */
    for (int code; (code = getopt_long(count, arguments, letters->str, long_options, NULL)) != -1;)
        TRY(handle_code(groups, code, arguments, options));
    for (int i = optind; i < count; i++)
        g_ptr_array_add(options->operands, arguments[i]);
    return NULL;
}

struct error *options_parse(unsigned groups, char **arguments, struct options **options)
{
    CLEANUP(options) struct options *parsed = g_new0(struct options, 1);
    parsed->scope = SCOPE_EVERYTHING;
    parsed->scope.skips = g_ptr_array_new();
    parsed->scope.application_directories = g_ptr_array_new();
    parsed->build_directories = g_ptr_array_new();
    parsed->maxima = g_ptr_array_new();
    parsed->limit = parsed->memory = -1;
    parsed->operands = g_ptr_array_new_null_terminated(1, NULL, true);
    TRY(parse_arguments(groups, arguments, parsed));

    if (groups & OPTIONS_SOURCE && !parsed->pid && parsed->operands->len > 0)
        parsed->path = g_ptr_array_steal_index(parsed->operands, 0);
    *options = g_steal_pointer(&parsed);
    return NULL;
}

void options_destroy(struct options *options)
{
    g_ptr_array_unref(options->scope.skips);
    g_ptr_array_unref(options->scope.application_directories);
    g_ptr_array_unref(options->build_directories);
    g_ptr_array_unref(options->maxima);
    g_ptr_array_unref(options->operands);
    g_free(options);
}

void options_describe(unsigned groups, option_visitor *visit, void *context)
{
    for (size_t i = 0; i < DEFINITION_COUNT; i++) {
        const struct definition *definition = &DEFINITIONS[i];
        if (!is_offered(definition, groups))
            continue;
        g_autoptr(GString) form = g_string_new(NULL);
        if (definition->letter)
            g_string_append_printf(form, "-%c, ", definition->letter);
        g_string_append_printf(form, "--%s", definition->name);
        if (definition->argument)
            g_string_append_printf(form, definition->type == TYPE_INTERVAL ? "[=%s]" : " %s",
                                   definition->argument);
        visit(context, form->str, definition->help);
    }
}

size_t options_limit(const struct options *options, size_t default_limit)
{
    return options->limit < 0 ? default_limit : (size_t)options->limit;
}
