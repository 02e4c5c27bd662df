/* Passes the recorder's options on, after asking the program's runtime whether it can follow them.
 */
#include "inspector/process/launch.h"

#include "core_reader/model/runtime.h"

enum { FILE_SPACING_BITS = 32 };

/* `ld.so --list` prints each library as "name => path (address)", and runs none of its code. */
static void add_libraries(struct target *target, const char *path)
{
    g_autofree char *interpreter = launch_find_interpreter(path);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *list = NULL;
    if (!interpreter ||
        !g_spawn_sync(NULL, (char *[]){interpreter, "--list", absolute, NULL}, NULL,
                      G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &list, NULL, NULL, NULL))
        return;
    g_autoptr(GRegex) regex = g_regex_new(" => (.+) \\(0x", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(regex, list, 0, &match);
    for (address count = 1; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *library = g_match_info_fetch(match, 1);
        error_ignore(target_add_file(target, library, count++ << FILE_SPACING_BITS));
    }
}

struct error *launch_open_files(const char *path, struct target **target)
{
    *target = target_create_from_files();
    TRY(target_add_file(*target, path, 0));
    add_libraries(*target, path);
    return NULL;
}

/* A wrapper, such as a script, hides the runtime. Its recorder then warns of such an option. */
static struct unsupported_options unsupported_options_of(const char *name, const char *runtime)
{
    g_autofree char *path = launch_find_program(name);
    CLEANUP(target) struct target *target = NULL;
    if (!succeeded(launch_check(name)) || !succeeded(launch_open_files(path, &target)))
        return (struct unsupported_options){0};
    CLEANUP(program) struct program *program = NULL;
    return succeeded(program_open_as(target, runtime, &program)) ? program->unsupported_options
                                                                 : (struct unsupported_options){0};
}

static struct error *check_options(const char *program, const struct recorder_options *options)
{
    struct unsupported_options unsupported = unsupported_options_of(program, options->runtime);
    if (options->sampling_interval && unsupported.allocations)
        return error_advise(
            error_new("--allocations cannot sample %s: %s.", program, unsupported.allocations),
            "Leave it out. " SITES_FOLLOW_ALLOCATION);
    if (options->wants_no_gc && unsupported.no_gc)
        return error_advise(
            error_new("--no-gc cannot be applied to %s: %s.", program, unsupported.no_gc),
            "Leave it out. `gcwhy pauses` shows how much time the collector takes.");
    if (options->max_pause_ns && unsupported.max_pause)
        return error_advise(
            error_new("--max-pause cannot be applied to %s: %s.", program, unsupported.max_pause),
            "Leave it out. `gcwhy stats` shows the settings that the runtime has.");
    return NULL;
}

static void set_number(const char *variable, int64_t number)
{
    g_autofree char *text = g_strdup_printf("%ld", number);
    if (number)
        g_setenv(variable, text, true);
}

struct error *launch_set_options(const char *program, const struct recorder_options *options)
{
    if (options->sampling_interval || options->wants_no_gc || options->max_pause_ns)
        TRY(check_options(program, options));
    if (options->runtime)
        g_setenv(RUNTIME_VARIABLE, options->runtime, true);
    if (options->sampling_interval == DEFAULT_INTERVAL)
        g_setenv(ALLOCATIONS_VARIABLE, DEFAULT_INTERVAL_TEXT, true);
    else
        set_number(ALLOCATIONS_VARIABLE, options->sampling_interval);
    set_number(NO_GC_VARIABLE, options->wants_no_gc);
    set_number(NO_CHILDREN_VARIABLE, options->wants_no_children);
    set_number(MAX_PAUSE_VARIABLE, options->max_pause_ns);
    return NULL;
}
