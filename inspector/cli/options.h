/* Parses the command-line options of all commands. One table drives both parsing and help. */
#pragma once

#include "core_reader/target/target.h"
#include "inspector/process/recording.h"
#include "inspector/recorder/options.h"
#include "sql/scope.h"

/* Each command names the groups of options that it accepts. */
enum option_group {
    OPTIONS_SOURCE = 1 << 0, /* a SOURCE operand or -p, which a debugger supplies instead */
    OPTIONS_FILES = 1 << 1,
    OPTIONS_JSON = 1 << 2,
    OPTIONS_CHOICE = 1 << 3,
    OPTIONS_EVENTS = 1 << 4,
    OPTIONS_SITES = 1 << 5,
    OPTIONS_SKIP = 1 << 6, /* --skip and --app */
    OPTIONS_LIMIT = 1 << 7,
    OPTIONS_FOLLOW = 1 << 8,
    OPTIONS_OUTPUT = 1 << 9,
    OPTIONS_EXPORT = 1 << 10,
    OPTIONS_PROGRAM = 1 << 11, /* the first operand ends the options */
    OPTIONS_MEMORY = 1 << 12,
    OPTIONS_TYPE = 1 << 13,
    OPTIONS_UNDER_OBJECT = 1 << 14,
    OPTIONS_DEPTH = 1 << 15,
    OPTIONS_FROM = 1 << 16,
    OPTIONS_SCRIPT = 1 << 17,
    OPTIONS_ALLOCS = 1 << 18,
    OPTIONS_RECORDER = 1 << 19,
    OPTIONS_RECORDING = 1 << 20,
    OPTIONS_EXPRESSIONS = 1 << 21, /* in GDB, an address may be an expression */
    OPTIONS_PAUSES = 1 << 22,
    OPTIONS_CHECK = 1 << 23,
    OPTIONS_TUNE = 1 << 24,

    OPTIONS_REPORT = OPTIONS_SOURCE | OPTIONS_FILES | OPTIONS_JSON | OPTIONS_CHOICE | OPTIONS_SKIP,
    OPTIONS_SHELL_ONLY = OPTIONS_SOURCE | OPTIONS_FOLLOW,
};

#define SOURCE_HELP                                                                                \
    "SOURCE is a core file, which may be compressed; - for a piped one; a gcwhy database; or -p "  \
    "PID."

/* For the description of a command with OPTIONS_RECORDER. */
#define RECORDER_OPTIONS_HELP                                                                      \
    "--allocations keeps the stacks that `gcwhy allocs` reports. Under --no-gc memory only "       \
    "grows. "                                                                                      \
    "Under --max-pause, libgc may write-protect its heap, which breaks a program that handles "    \
    "SIGSEGV itself, or whose system calls write to objects with pointers. Each is refused where " \
    "the runtime cannot do it."

/* The strings point into the command line, and are NULL when not given. */
struct options {
    const char *path;
    int64_t pid;
    struct file_options files;
    GPtrArray *build_directories; /* of char * */
    struct scope scope;           /* without since and until, which depend on the source */
    const char *since, *until;
    const char *by, *sort, *only;
    const char *type, *under_object;
    int64_t limit, memory;           /* -1 when not given */
    int64_t depth, from;             /* 0 when not given */
    int64_t max_memory, max_time_ns; /* the same */
    const char *against;
    GPtrArray *maxima; /* of char *: NAME=LIMIT */
    struct recorder_options recorder;
    struct recording_options recording;
    const char *output, *format, *profile, *script;
    bool wants_append, wants_strings, wants_json, wants_csv, wants_follow, wants_help;
    bool is_value;       /* in GDB, the operand had the runtime's type for values */
    GPtrArray *operands; /* of char *, with a NULL after the last */
};

/* arguments[0] is the command's name, and NULL ends them. */
struct error *options_parse(unsigned groups, char **arguments, struct options **options);
void options_destroy(struct options *options);
DEFINE_CLEANUP(options)

/* Calls `visit` with each option's form, such as "-o, --output FILE", and its help text. */
typedef void option_visitor(void *context, const char *form, const char *help);
void options_describe(unsigned groups, option_visitor *visit, void *context);

static inline bool sorts_by(const struct options *options, const char *key)
{
    return g_strcmp0(options->sort, key) == 0;
}

/* The value of --limit, where 0 means all rows. */
size_t options_limit(const struct options *options, size_t default_limit);
