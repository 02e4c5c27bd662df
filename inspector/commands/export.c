#include "inspector/commands/caveats.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

static struct error *check_destination(const char *path, const char *source_path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && is_same_file(source_path, &status))
        return error_new("%s is the source itself.", path);

    enum database_format format = FORMAT_GCWHY;
    if (exists)
        TRY(database_identify(path, &format));
    if (format != FORMAT_GCWHY)
        return error_new("%s exists, and is not a gcwhy database.", path);

    /* SQLite would apply that journal to the new file. */
    g_autofree char *journal = g_strconcat(path, "-wal", NULL);
    if (access(journal, F_OK) == 0)
        return error_new("%s is being recorded into, or its recording was cut short: %s exists.",
                         path, journal);

    g_autofree char *directory = g_path_get_dirname(path);
    if (access(directory, W_OK) != 0)
        return error_new("cannot write %s: %s.", path, g_strerror(errno));
    return NULL;
}

static struct error *write_and_rename(struct database *database, const char *path)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return error_new("%s.", g_strerror(errno));
    close(descriptor);

    struct error *error = database_copy(database, temporary);
    if (!error && rename(temporary, path) != 0)
        error = error_new("%s.", g_strerror(errno));
    if (error)
        unlink(temporary);
    return error;
}

/* Signals wait, so that they leave no temporary file behind. */
static struct error *write_database(struct database *database, const char *path)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    struct error *error = write_and_rename(database, path);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error_context(error, "cannot write %s", path);
}

static struct error *show_contents(const struct source *source, struct report *report,
                                   const char *path)
{
    g_autoptr(json_t) contents = NULL;
    TRY(rows_query_one(source->database,
                       "SELECT ? AS file, (SELECT count(*) FROM snapshots) AS snapshots,"
                       " (SELECT count(*) FROM collections) AS collections,"
                       " (SELECT count(*) FROM pause_events) AS pauses,"
                       " (SELECT count(started_at) FROM processes) AS histories",
                       VALUES(value_text(path)), &contents));
    report_member(report, "export", contents);

    g_autofree char *name = formatted(format_plain, contents, "file");
    int64_t snapshots = row_integer(contents, "snapshots");
    int64_t collections = row_integer(contents, "collections");
    report_printf(report, "Wrote %s: %ld snapshot%s, ", name, snapshots, plural(snapshots));
    if (row_integer(contents, "histories") > 0)
        report_printf(report, "%ld collection%s.\n", collections, plural(collections));
    else
        report_printf(report, "no history.\n");
    return NULL;
}

static struct error *run_export(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (!options->output || !*options->output)
        return error_usage("export needs a file to write, given with -o FILE.");
    if (options->format && !g_str_equal(options->format, "sqlite"))
        return error_usage("--format takes sqlite, not '%s'.", options->format);
    struct error *error = check_destination(options->output, options->path);
    if (error)
        return error_advise(error, "Give another name with -o.");

    struct needs needs = {.history = HISTORY_OPTIONAL,
                          .parts = SNAPSHOT_COUNTERS | SNAPSHOT_STACKS | SNAPSHOT_CENSUS};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, needs, &source));
    TRY(write_database(source->database, options->output));
    TRY(show_contents(source, invocation->report, options->output));
    TRY(warn_of_history(source, invocation->report));
    return warn_of_omissions(source, invocation->report, NULL);
}

const struct command export_command = {
    .name = "export",
    .summary = "Save history, counters, stacks and census as a database, given with -o FILE",
    .description =
        "Every report then works on that file, without the core or the program's files.\n"
        "It replaces an earlier gcwhy database, but no other file.\n",
    .option_groups =
        OPTIONS_SOURCE | OPTIONS_FILES | OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORMAT,
    .run = run_export,
};
