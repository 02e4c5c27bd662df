#include "inspector/commands/export.h"
#include "inspector/exports/atomic_file.h"
#include "sql/heap_tables.h"

#include <unistd.h>

#define HOLDS_RECORDING "SELECT count(*) FROM processes WHERE source = 'record'"

/* Only the export of a single core can be made again. */
#define IS_REPEATABLE                                                                              \
    "SELECT count(*) <= 1 AND NOT EXISTS (SELECT 1 FROM processes WHERE source != 'core')"         \
    " FROM snapshots"

/* False too if the database cannot be read. */
static bool is_true_of(const char *path, const char *query)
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
    TRY(draft_check(path, options->path, &is_taken));
    enum database_format format = FORMAT_GCWHY;
    if (is_taken)
        TRY(database_identify(path, &format));
    if (format != FORMAT_GCWHY)
        return error_new("%s exists, and is not a gcwhy database.", path);

    /* SQLite would apply that journal to the new file. It lies beside the target of a link. */
    g_autofree char *target =
        g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : NULL;
    g_autofree char *journal = g_strconcat(target ?: path, "-wal", NULL);
    if (access(journal, F_OK) == 0)
        return error_new("%s is being recorded into, or its recording was cut short: %s exists.",
                         path, journal);
    if (is_taken && !options->wants_append && is_true_of(path, HOLDS_RECORDING))
        return error_new("%s holds a recording, which could not be made again.", path);
    return NULL;
}

/* An earlier database is appended to, kept as FILE.old, or replaced if it can be made again. */
static struct error *take_over_earlier(const struct options *options, struct draft *draft)
{
    const char *path = options->output;
    bool has_content = false;
    TRY(draft_lock_earlier(draft, &has_content));
    if (!has_content)
        return NULL;
    if (!options->wants_append) {
        draft->keeps_earlier = !is_true_of(path, IS_REPEATABLE);
        return NULL;
    }
    CLEANUP(database) struct database *earlier = NULL;
    TRY(database_open(path, &earlier));
    return error_context(database_copy(earlier, draft->path), "cannot write %s", path);
}

static struct error *write_program(struct source *source, const struct options *options,
                                   const struct draft *draft)
{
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
    TRY(rows_query_one(
        source->database,
        "SELECT ? AS file, 'sqlite' AS format, (SELECT count(*) FROM snapshots) AS snapshots,"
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
    return warn_of_snapshot(source, report, NULL);
}

struct error *export_database(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct error *error = check_destination(options);
    if (error)
        return error_advise(error, "Give another name with -o.");

    CLEANUP(draft) struct draft *draft = NULL;
    CLEANUP(source) struct source *source = NULL;
    TRY(source_connect(invocation, &source));
    if (options->wants_append && !source->program)
        return error_advise(
            error_usage("--append takes a core or a process, and %s is a database.", source->name),
            "The diff command compares two databases as they are.");
    TRY(draft_create(options->output, &draft)); /* only now, since a pipe may stall */
    TRY(take_over_earlier(options, draft));
    TRY(source->program ? write_program(source, options, draft)
                        : write_copy(source, options, draft));
    g_clear_pointer(&source->database, database_destroy);
    TRY(draft_publish(draft));
    if (draft->keeps_earlier)
        report_note(invocation->report,
                    "The earlier database is kept as %s.old. --append adds a snapshot instead.",
                    g_file_test(draft->name, G_FILE_TEST_IS_SYMLINK) ? draft->destination
                                                                     : draft->name);
    if (draft->deletion_note)
        report_note(invocation->report, "%s", draft->deletion_note);
    TRY(database_open(options->output, &source->database));
    if (options->wants_append)
        warn_if_unfinished(source->database, options->output, invocation->report);
    TRY(show_contents(source, invocation->report, options->output));
    return add_caveats(source, invocation->report);
}
