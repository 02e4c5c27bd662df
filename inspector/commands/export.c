/* `gcwhy export`: chooses the format and checks the destination. The writers are in exports/. */
#include "inspector/exports/export.h"

#include "inspector/exports/atomic_file.h"
#include "inspector/exports/page.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define STANDARD_OUTPUT "-"
#define FORMAT_NAMES "sqlite, html, folded, trace or pprof"

enum { SAMPLE_SIZE = 1 << 18 }; /* bytes read to identify an existing file */

static const struct format {
    const char *name;
    const char *extensions;
    exporter *write;     /* NULL for a database */
    const char *pattern; /* matches gcwhy's own files; NULL if they cannot be recognised */
    bool takes_profile, is_compressed;
} FORMATS[] = {
    {"sqlite", "(db|sqlite3?)$"}, /* never compressed */
    {"html", "html?", export_page, PAGE_PATTERN},
    {"folded", "folded|collapsed", export_folded, .takes_profile = true},
    {"trace", "json|trace", export_trace, TRACE_PATTERN},
    {"pprof", "pprof|prof|pb", export_pprof, PPROF_PATTERN, .takes_profile = true,
     .is_compressed = true},
};

/* The extension may be followed by ".gz". */
static bool has_extension(const char *name, const char *extensions)
{
    g_autofree char *pattern = g_strdup_printf("\\.(%s)(\\.gz)?\\z", extensions);
    return g_regex_match_simple(pattern, name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static struct error *choose_format(const struct options *options, const struct format **format)
{
    for (*format = FORMATS; *format < FORMATS + G_N_ELEMENTS(FORMATS); ++*format)
        if (options->format ? g_str_equal(options->format, (*format)->name)
                            : has_extension(options->output, (*format)->extensions))
            return NULL;
    *format = FORMATS;
    if (options->format)
        return error_usage("--format takes " FORMAT_NAMES ", not '%s'.", options->format);
    if (has_extension(options->output, "svg|png|pdf|csv|txt|gz"))
        return error_advise(
            error_usage("%s would be a plain database, despite its name.", options->output),
            "Choose with --format: " FORMAT_NAMES ".");
    return NULL;
}

static struct error *check_options(const struct invocation *invocation, const struct format *format)
{
    const struct options *options = invocation->options;
    bool is_database = !format->write;
    bool has_filter = filters_events(options) || options->scope.process ||
                      options->scope.snapshot || options->scope.skips->len > 0;
    TRY(choose_profile(options, &(const struct profile_kind *){NULL}));
    if (options->profile && !format->takes_profile)
        return error_usage("--profile applies to folded and pprof, not to %s.", format->name);
    if (options->scope.skips->len > 0 && format->takes_profile)
        return error_usage("--skip changes sites, and %s has whole stacks.", format->name);
    if (options->limit >= 0 && format->write != export_page)
        return error_usage("--limit applies to html, not to %s.", format->name);
    if (!is_database && (options->wants_append || options->wants_strings))
        return error_usage("--append and --strings apply to a database, not to %s.", format->name);
    if (is_database && has_filter)
        return error_advise(error_usage("a database is always written whole."),
                            "Give the options that choose and filter to the reports on it.");
    if (!g_str_equal(options->output, STANDARD_OUTPUT))
        return NULL;
    if (is_database)
        return error_usage("-o - needs --format html, folded, trace or pprof.");
    if (invocation->debugger)
        return error_usage("-o - works only in the shell; give a file.");
    if (!invocation->report->console->is_redirected)
        return error_usage("-o - needs a pipe or a redirection.");
    if (options->wants_json)
        return error_usage("-o - takes standard output, so --json cannot.");
    return NULL;
}

static bool is_in_format(const char *name, const struct format *format)
{
    gzFile file = g_file_test(name, G_FILE_TEST_IS_REGULAR) ? gzopen(name, "re") : NULL;
    if (!file)
        return false;
    g_autofree char *start = g_malloc(SAMPLE_SIZE);
    int size = gzread(file, start, SAMPLE_SIZE);
    gzclose(file);
    g_autoptr(GRegex) pattern = g_regex_new(format->pattern, G_REGEX_RAW, 0, NULL);
    return size > 0 && g_regex_match_full(pattern, start, size, 0, 0, NULL, NULL);
}

static struct error *check_destination(const struct options *options, const struct format *format)
{
    bool is_taken = false;
    struct error *error = atomic_file_check(options->output, options->path, &is_taken);
    if (!error && is_taken && !format->pattern)
        error = error_new("%s exists, and may be another tool's.", options->output);
    if (!error && is_taken && !is_in_format(options->output, format))
        error = error_new("%s exists, and is not an earlier export as %s.", options->output,
                          format->name);
    return error ? error_advise(error, "Give another name with -o, or - for standard output.")
                 : NULL;
}

static struct error *write_file(struct export_job *job, const struct format *format, int descriptor)
{
    const char *name = job->invocation->options->output;
    bool is_compressed = format->is_compressed || has_extension(name, "gz");
    job->file = gzdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), is_compressed ? "w" : "wT");
    if (!job->file)
        return error_new("cannot write %s: %s.", name, g_strerror(errno));
    struct error *error = format->write(job);
    int code = Z_OK;
    gzflush(job->file, Z_FINISH);
    const char *message = gzerror(job->file, &code);
    if (!error && code != Z_OK) /* the message starts with the descriptor */
        error = error_new("cannot write %s%s.", name, strstr(message, ": ") ?: "");
    gzclose(job->file);
    return error;
}

static struct error *export_file(const struct invocation *invocation, const struct format *format)
{
    const char *name = invocation->options->output;
    bool is_piped = g_str_equal(name, STANDARD_OUTPUT);
    if (is_piped)
        invocation->report->rendering = RENDER_DATA;
    else
        TRY(check_destination(invocation->options, format));
    CLEANUP(atomic_file) struct atomic_file *file = NULL;
    CLEANUP(source) struct source *source = NULL;
    TRY(source_connect(invocation, &source));
    if (!is_piped)
        TRY(atomic_file_create(name, &file));

    g_autoptr(json_t) contents =
        json_pack("{so ss}", "file", json_from_text(name), "format", format->name);
    g_autoptr(GString) summary = g_string_new(NULL);
    TRY(write_file(
        &(struct export_job){invocation, source, .contents = contents, .summary = summary}, format,
        file ? file->descriptor : STDOUT_FILENO));
    if (file)
        TRY(atomic_file_commit(file));
    g_autofree char *printable = formatted(format_plain, contents, "file");
    report_member(invocation->report, "export", contents);
    report_printf(invocation->report, "Wrote %s: %s.\n", printable, summary->str);
    return NULL;
}

static struct error *run_export(const struct invocation *invocation)
{
    if (!invocation->options->output || !*invocation->options->output)
        return error_usage("export needs a file to write, given with -o FILE.");
    const struct format *format = NULL;
    TRY(choose_format(invocation->options, &format));
    TRY(check_options(invocation, format));
    return format->write ? export_file(invocation, format) : export_database(invocation);
}

const struct command export_command = {
    .name = "export",
    .summary = "Save a database, a page with charts, or a file for another tool",
    .description =
        "Without --format, FILE's extension chooses: .html for a page that works "
        "offline, .folded for flame graph tools, .json for a trace that Perfetto opens, "
        ".pprof or .pb.gz for pprof, and else a database. Every report works on the "
        "database, without the core or the program's files. An earlier export in the "
        "same format is replaced, unless that is folded, but no other file. A database with live "
        "snapshots becomes FILE.old. -o - writes to a pipe.",
    .example = "-o report.html",
    .option_groups = OPTIONS_REPORT | OPTIONS_MEMORY | OPTIONS_OUTPUT | OPTIONS_EXPORT |
                     OPTIONS_EVENTS | OPTIONS_SKIP | OPTIONS_LIMIT,
    .run = run_export,
};
