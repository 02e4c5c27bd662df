/* Exports a source as a gcwhy database, or appends a snapshot to an existing database. */
#include "inspector/exports/atomic_file.h"
#include "inspector/exports/export.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

#include <unistd.h>

/* Also false if the database cannot be read. */
static bool query_holds(const char *path, const char *query)
{
    CLEANUP(database) struct database *database = NULL;
    int64_t result = 0;
    return succeeded(database_open(path, &database)) &&
           succeeded(statement_integer(database, query, NO_VALUES, &result)) && result > 0;
}

static struct error *check_destination(const struct options *options)
{
    const char *path = options->output;
    bool is_taken = false;
    TRY(atomic_file_check(path, options->path, &is_taken));
    enum database_format format = FORMAT_GCWHY;
    if (is_taken)
        TRY(database_identify(path, &format));
    if (format != FORMAT_GCWHY)
        return error_new("%s exists, and is not a gcwhy database.", path);

    /* SQLite would apply a leftover -wal file to the new database. It lies beside a link's
     * target. */
    g_autofree char *target =
        g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : NULL;
    g_autofree char *journal = g_strconcat(target ?: path, "-wal", NULL);
    if (access(journal, F_OK) == 0)
        return error_new("%s is being recorded into, or its recording was cut short: %s exists.",
                         path, journal);
    if (is_taken && !options->wants_append && query_holds(path, sql_export_holds_recording))
        return error_new("%s holds a recording, which could not be made again.", path);
    return NULL;
}

/* An existing database is appended to, kept as FILE.old, or replaced if it can be made again. */
static struct error *handle_existing(const struct options *options, struct atomic_file *file)
{
    const char *path = options->output;
    bool has_content = false;
    TRY(atomic_file_lock_existing(file, &has_content));
    if (!has_content)
        return NULL;
    if (!options->wants_append) {
        file->keeps_existing = !query_holds(path, sql_export_is_repeatable);
        return NULL;
    }
    CLEANUP(database) struct database *earlier = NULL;
    TRY(database_open(path, &earlier));
    return error_context(database_copy(earlier, file->path), "cannot write %s", path);
}

static struct error *write_program(struct source *source, const struct options *options,
                                   const struct atomic_file *file)
{
    TRY(database_open_bulk(file->path, options->output, &source->database));
    unsigned parts = SNAPSHOT_COUNTERS | SNAPSHOT_ALL_STACKS | SNAPSHOT_WHOLE_HEAP |
                     (options->wants_strings ? SNAPSHOT_PROGRAM_DATA | SNAPSHOT_STRINGS : 0);
    TRY(source_load(source, (struct needs){HISTORY_OPTIONAL, parts}));
    if (!source->heap && access(options->output, F_OK) == 0)
        return error_context(explain_missing_heap(source), "%s stays as it was", options->output);
    if (!options->wants_strings || !source->heap)
        return NULL;
    return heap_tables_write_strings(source->database, source->program, source->heap);
}

/* A copy of a database holds no strings either, unless they are asked for. */
static struct error *write_copy(struct source *source, const struct options *options,
                                const struct atomic_file *file)
{
    TRY(error_context(database_copy(source->database, file->path), "cannot write %s",
                      options->output));
    g_clear_pointer(&source->database, database_destroy);
    TRY(database_open_bulk(file->path, options->output, &source->database));
    return options->wants_strings ? NULL : heap_tables_erase_data(source->database);
}

static struct error *show_contents(const struct source *source, struct report *report,
                                   const char *path)
{
    g_autoptr(json_t) contents = NULL;
    TRY(rows_query_one(source->database, sql_export_contents, VALUES(value_text(path)), &contents));
    report_member(report, "export", contents);

    g_autofree char *name = formatted(format_plain, contents, "file");
    int64_t snapshots = row_integer(contents, "snapshots");
    int64_t collections = row_integer(contents, "collections");
    report_printf(report, "Wrote %s: %ld snapshot%s, ", name, snapshots, plural(snapshots));
    if (row_has(contents, "objects"))
        report_printf(report, "%ld objects%s, ", row_integer(contents, "objects"),
                      snapshots > 1 ? " in the last" : "");
    if (row_integer(contents, "histories") > 0)
        report_printf(report, "%ld collection%s.\n", collections, plural(collections));
    else
        report_printf(report, "no history.\n");
    return NULL;
}

static struct error *add_notes_and_warnings(const struct source *source, struct report *report)
{
    if (source->kept_earlier_history)
        report_note(
            report,
            "The history stays as it was: the ring no longer has all that the database has.");
    /* The warnings of earlier snapshots were printed when those snapshots were exported. */
    if (source->program)
        TRY(statement_run_script(source->database, sql_export_latest_snapshot));
    TRY(warn_of_history(source, report));
    return warn_of_snapshot(source, report, NULL);
}

struct error *export_database(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct error *error = check_destination(options);
    if (error)
        return error_advise(error, "Give another name with -o.");

    CLEANUP(atomic_file) struct atomic_file *file = NULL;
    CLEANUP(source) struct source *source = NULL;
    TRY(source_connect(invocation, &source));
    if (options->wants_append && !source->program)
        return error_advise(
            error_usage("--append takes a core, a heap dump or a process, and %s is a database.",
                        source->name),
            "The diff command compares two databases as they are.");
    TRY(atomic_file_create(options->output,
                           &file)); /* not earlier: Ctrl-C must end a stalled pipe */
    TRY(handle_existing(options, file));
    TRY(source->program ? write_program(source, options, file) : write_copy(source, options, file));
    g_clear_pointer(&source->database, database_destroy);
    TRY(atomic_file_commit(file));
    if (file->keeps_existing)
        report_note(invocation->report,
                    "The earlier database is kept as %s.old. --append adds a snapshot instead.",
                    g_file_test(file->name, G_FILE_TEST_IS_SYMLINK) ? file->destination
                                                                    : file->name);
    if (file->deletion_note)
        report_note(invocation->report, "%s", file->deletion_note);
    TRY(database_open(options->output, &source->database));
    if (options->wants_append)
        warn_if_unfinished(source->database, options->output, invocation->report);
    TRY(show_contents(source, invocation->report, options->output));
    return add_notes_and_warnings(source, invocation->report);
}
