#include "core_reader/progress.h"
#include "inspector/commands/caveats.h"
#include "inspector/commands/interruption.h"
#include "sql/heap_tables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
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
    if (exists && (status.st_size > 0 || !S_ISREG(status.st_mode)))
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

/* The file is written under another name, and takes its own only when it is whole. */
struct draft {
    char *path;
    char *destination; /* with links followed */
    unsigned rename_flags;
    int descriptor;
    int earlier; /* the file that is appended to, locked so that no other snapshot is lost */
};

static void draft_clear(struct draft *draft)
{
    if (draft->path && draft->descriptor >= 0)
        unlink(draft->path);
    g_free(draft->path);
    free(draft->destination);
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->earlier >= 0)
        close(draft->earlier);
}

static struct error *draft_create(const char *path, struct draft *draft)
{
    draft->destination = realpath(path, NULL) ?: strdup(path);
    draft->path = g_strconcat(draft->destination, ".XXXXXX", NULL);
    draft->descriptor = mkostemp(draft->path, O_CLOEXEC);
    return draft->descriptor < 0 ? error_new("cannot write %s: %s.", path, g_strerror(errno))
                                 : NULL;
}

static bool draft_rename(const struct draft *draft)
{
    /* NFS knows no flags. */
    return renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->destination, draft->rename_flags) ==
               0 ||
           (errno == EINVAL && rename(draft->path, draft->destination) == 0);
}

static struct error *draft_publish(struct draft *draft, const char *path)
{
    TRY(progress_report("Waiting for the disk", 0, 0));
    if (fsync(draft->descriptor) != 0 || !draft_rename(draft))
        return error_new("cannot write %s: %s.", path, g_strerror(errno));
    g_clear_pointer(&draft->path, g_free);
    return NULL;
}

static struct error *copy_earlier(const char *path, struct draft *draft)
{
    struct stat status;
    draft->earlier = open(path, O_RDONLY | O_CLOEXEC);
    if (draft->earlier < 0 || fstat(draft->earlier, &status) != 0) {
        draft->rename_flags = RENAME_NOREPLACE; /* another export may create it meanwhile */
        return NULL;
    }
    if ((flock(draft->earlier, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        !is_same_file(path, &status))
        return error_advise(error_new("another export is appending to %s.", path),
                            "Try again when it has ended.");
    if (status.st_size == 0)
        return NULL;
    CLEANUP(database) struct database *earlier = NULL;
    TRY(database_open(path, &earlier));
    return error_context(database_copy(earlier, draft->path), "cannot write %s", path);
}

static struct error *write_program(struct source *source, const struct options *options,
                                   struct draft *draft)
{
    if (options->wants_append)
        TRY(copy_earlier(options->output, draft));
    TRY(database_open_draft(draft->path, options->output, &source->database));
    unsigned parts = SNAPSHOT_COUNTERS | SNAPSHOT_STACKS | SNAPSHOT_WHOLE_HEAP |
                     (options->wants_strings ? SNAPSHOT_QUOTES : 0);
    TRY(source_load(source, (struct needs){HISTORY_OPTIONAL, parts}));
    if (!source->heap && access(options->output, F_OK) == 0)
        return error_context(explain_missing_heap(source), "%s stays as it was", options->output);
    if (!options->wants_strings || !source->heap)
        return NULL;
    return heap_tables_write_strings(source->database, source->program, source->heap);
}

/* A copy of a database holds no strings either, unless they are asked for. */
static struct error *write_copy(struct source *source, const struct options *options,
                                const struct draft *draft)
{
    if (options->wants_append)
        return error_advise(
            error_usage("--append takes a core or a process, and %s is a database.", source->name),
            "The diff command compares two databases as they are.");
    TRY(error_context(database_copy(source->database, draft->path), "cannot write %s",
                      options->output));
    g_clear_pointer(&source->database, database_destroy);
    TRY(database_open_draft(draft->path, options->output, &source->database));
    return options->wants_strings ? NULL : heap_tables_forget_strings(source->database);
}

static struct error *show_contents(const struct source *source, struct report *report,
                                   const char *path)
{
    g_autoptr(json_t) contents = NULL;
    TRY(rows_query_one(source->database,
                       "SELECT ? AS file, (SELECT count(*) FROM snapshots) AS snapshots,"
                       " (SELECT sum(count + garbage_count) FROM heap_by_space WHERE snapshot_id = "
                       "(SELECT max(id) FROM snapshots)) AS objects,"
                       " (SELECT count(*) FROM collections) AS collections,"
                       " (SELECT count(*) FROM pause_events) AS pauses,"
                       " (SELECT count(started_at) FROM processes) AS histories",
                       VALUES(value_text(path)), &contents));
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

static struct error *add_caveats(const struct source *source, struct report *report)
{
    if (source->kept_earlier_history)
        report_note(
            report,
            "The history stays as it was: the ring no longer has all that the database has.");
    /* What earlier snapshots lack was said when they were written. */
    if (source->program)
        TRY(statement_run_script(
            source->database,
            "CREATE TEMP VIEW snapshots AS SELECT * FROM main.snapshots ORDER BY id DESC LIMIT 1"));
    TRY(warn_of_history(source, report));
    return warn_of_omissions(source, report, NULL);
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

    __attribute__((cleanup(draft_clear))) struct draft draft = {.descriptor = -1, .earlier = -1};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_connect(invocation, &source));
    interruption_defer_signals(); /* only now, since a pipe may stall */
    TRY(draft_create(options->output, &draft));
    TRY(source->program ? write_program(source, options, &draft)
                        : write_copy(source, options, &draft));
    g_clear_pointer(&source->database, database_destroy);
    TRY(draft_publish(&draft, options->output));
    TRY(database_open(options->output, &source->database));
    TRY(show_contents(source, invocation->report, options->output));
    return add_caveats(source, invocation->report);
}

const struct command export_command = {
    .name = "export",
    .summary = "Save history, counters, stacks and the heap as a database, given with -o FILE",
    .description =
        "Every report then works on that file, without the core or the program's files, so a live\n"
        "process is stopped only once. It replaces an earlier gcwhy database, but no other file.\n",
    .example = "-o heap.db",
    .option_groups = OPTIONS_SOURCE | OPTIONS_FILES | OPTIONS_JSON | OPTIONS_MEMORY |
                     OPTIONS_OUTPUT | OPTIONS_EXPORT,
    .run = run_export,
};
