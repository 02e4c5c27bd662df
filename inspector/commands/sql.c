/* `gcwhy sql`: runs the user's read-only SQL on a source. */
#include "inspector/cli/sql_script.h"
#include "inspector/output/csv.h"
#include "inspector/source/warnings.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

/* The snapshot part that each table needs. The other tables come from the history. */
static const struct {
    const char *table;
    const char *part_name;
    unsigned part;
} SNAPSHOT_TABLES[] = {
    {"snapshots", "counters", SNAPSHOT_COUNTERS},
    {"counters", "counters", SNAPSHOT_COUNTERS},
    {"settings", "counters", SNAPSHOT_COUNTERS},
    {"threads", "stacks", SNAPSHOT_STACKS},
    {"fibers", "stacks", SNAPSHOT_ALL_STACKS},
    {"heap_by_type", "heap", SNAPSHOT_HEAP},
    {"heap_by_space", "heap", SNAPSHOT_HEAP},
    {"memory_parts", "heap", SNAPSHOT_HEAP},
    {"malloc_arenas", "heap", SNAPSHOT_HEAP},
    {"estimated_types", "heap", SNAPSHOT_HEAP},
    {"faults", "heap", SNAPSHOT_HEAP | SNAPSHOT_PROGRAM_DATA},
    {"holders", "heap", SNAPSHOT_HEAP | SNAPSHOT_HOLDERS | SNAPSHOT_PROGRAM_DATA},
    {"heap_types", "heap", SNAPSHOT_OBJECTS},
    {"heap_objects", "heap", SNAPSHOT_OBJECTS},
    {"packed_objects", "heap", SNAPSHOT_OBJECTS},
    {"top_objects", "heap", SNAPSHOT_OBJECTS},
    {"uncertain_parts", "heap", SNAPSHOT_HEAP | SNAPSHOT_HOLDERS},
    {"heap_refs", "heap", SNAPSHOT_REFS | SNAPSHOT_PROGRAM_DATA},
    {"heap_roots", "heap", SNAPSHOT_OBJECTS},
    {"heap_variables", "heap", SNAPSHOT_OBJECTS},
    {"object_allocations", "heap", SNAPSHOT_OBJECT_ALLOCATIONS | SNAPSHOT_PROGRAM_DATA},
    {"strings", "heap", SNAPSHOT_HEAP | SNAPSHOT_STRINGS},
};

struct tables_read {
    unsigned parts;
    bool has_totals, has_events, has_functions, has_strings, has_allocations;
};

static int record_table_read(void *data, int action, const char *table,
                             G_GNUC_UNUSED const char *column, G_GNUC_UNUSED const char *schema,
                             G_GNUC_UNUSED const char *view)
{
    struct tables_read *read = data;
    if (action != SQLITE_READ)
        return SQLITE_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(SNAPSHOT_TABLES); i++)
        if (sqlite3_stricmp(table, SNAPSHOT_TABLES[i].table) == 0)
            read->parts |= SNAPSHOT_TABLES[i].part;
    read->has_totals |= sqlite3_stricmp(table, "stack_totals") == 0;
    read->has_allocations |= sqlite3_stricmp(table, "stack_allocations") == 0;
    read->has_functions |= sqlite3_stricmp(table, "gc_functions") == 0;
    read->has_strings |= sqlite3_stricmp(table, "strings") == 0;
    read->has_events |=
        sqlite3_stricmp(table, "collections") == 0 || sqlite3_stricmp(table, "pause_events") == 0;
    return SQLITE_OK;
}

/* Compiles the script against an empty database to learn which tables it reads, so that a live
 * process is stopped only if needed. Errors are left to the real run, whose database may have more
 * tables. */
static struct error *find_tables_read(const char *script, struct tables_read *read)
{
    CLEANUP(database) struct database *empty = NULL;
    TRY(database_create_temporary(&empty));
    sqlite3_set_authorizer(database_connection(empty), record_table_read, read);
    while (*script) {
        g_autoptr(sqlite3_stmt) statement = NULL;
        if (sqlite3_prepare_v2(database_connection(empty), script, -1, &statement, &script))
            break;
    }
    return NULL;
}

/* sqlite3_stmt_readonly counts ATTACH as reading, though it can create a file. */
static int deny_attaching(G_GNUC_UNUSED void *data, int action, G_GNUC_UNUSED const char *file,
                          G_GNUC_UNUSED const char *unused, G_GNUC_UNUSED const char *schema,
                          G_GNUC_UNUSED const char *view)
{
    return action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
}

static struct error *prepare_next(struct database *database, const char **script,
                                  sqlite3_stmt **statement)
{
    sqlite3 *connection = database_connection(database);
    int result = sqlite3_prepare_v2(connection, *script, -1, statement, script);
    /* The scope turns tables into views, and SQLite has no error code for a write to a view. */
    bool writes = result == SQLITE_OK
                      ? !sqlite3_stmt_readonly(*statement)
                      : g_str_has_prefix(sqlite3_errmsg(connection), "cannot modify");
    if (writes || result == SQLITE_AUTH)
        return error_advise(error_new("the query would write or attach, but sql is read-only."),
                            "To change a database, open a copy with sqlite3.");
    if (result != SQLITE_OK)
        return error_advise(
            error_new("%s.", sqlite3_errmsg(connection)),
            "The query `SELECT sql FROM sqlite_schema` shows the tables and views.");
    return NULL;
}

/* Each statement has its own table. A column aligns to the right if its first value is a number. */
static struct error *print_table(struct database *database, sqlite3_stmt *statement,
                                 struct report *report)
{
    g_auto(GStrv) names = rows_column_names(statement);
    g_autoptr(json_t) first = NULL;
    TRY(rows_next(database, statement, names, &first));
    if (!first)
        return NULL;
    g_autofree struct column *columns = g_new0(struct column, g_strv_length(names) + 1);
    for (size_t i = 0; names[i]; i++) {
        bool is_number = json_is_number(json_object_get(first, names[i]));
        columns[i] =
            (struct column){names[i], names[i], format_plain, is_number ? COLUMN_RIGHT : 0};
    }
    report_begin_list(report, "rows", columns);
    report_add_row(report, first);
    struct error *error = report_add_rows(report, database, statement);
    report_end_list(report);
    return error;
}

/* A blank line separates the tables of consecutive statements. */
static struct error *print_csv(struct database *database, sqlite3_stmt *statement,
                               struct report *report)
{
    g_auto(GStrv) names = rows_column_names(statement);
    g_autoptr(GString) text = g_string_new(report->has_output && names[0] ? "\n" : "");
    report->has_output |= names[0] != NULL;
    append_csv_heading(text, names);
    for (bool has_row = true; has_row && !report->console->is_closed;) {
        g_autoptr(json_t) row = NULL;
        TRY(rows_next(database, statement, names, &row));
        has_row = row;
        if (has_row)
            append_csv_row(text, names, row);
        report->list_length += has_row;
        console_write_data(report->console, text->str);
        g_string_truncate(text, 0);
    }
    return NULL;
}

static struct error *print_rows(struct database *database, sqlite3_stmt *statement,
                                struct report *report)
{
    if (report->rendering == RENDER_TEXT)
        return print_table(database, statement, report);
    if (report->rendering == RENDER_DATA)
        return print_csv(database, statement, report);
    return report_add_rows(report, database, statement);
}

static struct error *run_script(struct database *database, const struct script *script,
                                struct report *report)
{
    bool is_one_list = report->rendering == RENDER_JSON;
    sqlite3_set_authorizer(database_connection(database), deny_attaching, NULL);
    if (is_one_list)
        report_begin_list(report, "rows", NULL);
    for (const char *rest = script->text; *rest && !report->console->is_closed;) {
        g_autoptr(sqlite3_stmt) statement = NULL;
        TRY(prepare_next(database, &rest, &statement));
        if (!statement)
            continue;
        TRY(script_bind(script, statement));
        TRY(print_rows(database, statement, report));
    }
    if (is_one_list)
        report_end_list(report);
    return NULL;
}

static struct error *add_history_notes(const struct source *source,
                                       const struct invocation *invocation,
                                       const struct tables_read *read)
{
    if (!has_history(source)) {
        report_note(invocation->report, "The tables of history are empty. %s",
                    history_advice(invocation));
        return warn_of_history(source, invocation->report);
    }
    TRY(require_history(source, invocation));
    if (read->has_functions)
        TRY(warn_of_truncated_stacks(source, invocation->report, "collection"));
    if (read->has_allocations)
        TRY(warn_of_missing_samples(source, invocation->report));
    if (read->has_events || filters_events(invocation->options))
        TRY(note_lost_events(source, invocation->report, "Single collections and pauses cover"));
    return NULL;
}

static struct error *add_notes_and_warnings(const struct source *source,
                                            const struct invocation *invocation,
                                            const struct tables_read *read)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SNAPSHOT_TABLES); i++)
        if (read->parts & SNAPSHOT_TABLES[i].part)
            TRY(warn_of_snapshot(source, invocation->report, SNAPSHOT_TABLES[i].part_name));
    g_autoptr(json_t) stored = NULL;
    TRY(rows_query_one(source->database, sql_stored_parts, NO_VALUES, &stored));
    if (read->parts & SNAPSHOT_HEAP && !row_integer(stored, "heap"))
        report_note(invocation->report,
                    "The tables of the heap are empty. A core, a process or an export has them.");
    else if (read->has_strings && !row_integer(stored, "strings"))
        report_warn(invocation->report, "the contents of strings were not exported with the latest "
                                        "snapshot. `export --strings` keeps them.");
    if (read->has_totals || read->has_events)
        TRY(add_history_notes(source, invocation, read));
    return NULL;
}

/* A query sees the functions' stored names, as it does in sqlite3. */
static struct error *apply_scope(struct source *source, struct invocation invocation)
{
    struct options options = *invocation.options;
    options.scope.keeps_symbols = true;
    invocation.options = &options;
    return source_apply_scope(source, &invocation, NULL);
}

static struct error *run_sql(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    __attribute__((cleanup(script_clear))) struct script script = {0};
    TRY(script_from_options(options, &script));
    bool is_file = options->path && g_file_test(options->path, G_FILE_TEST_EXISTS);
    bool has_source = script.text ? options->path || options->pid : is_file || !options->path;
    if (!has_source && !invocation->debugger)
        return error_usage("sql needs a source first: a core file, a gcwhy database, or -p PID.");
    if (!script.text && options->wants_csv)
        return error_usage("--csv needs a query.");
    if (!script.text) {
        scripts_list(invocation->report);
        return NULL;
    }

    struct tables_read read = {0};
    TRY(find_tables_read(script.text, &read));
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, (struct needs){.history = HISTORY_OPTIONAL, .parts = read.parts},
                    &source));
    if (read.has_strings && source->heap)
        TRY(heap_tables_write_strings(source->database, source->program, source->heap));
    source_drop_heap(source);
    TRY(apply_scope(source, *invocation));
    TRY(add_notes_and_warnings(source, invocation, &read));
    TRY(run_script(source->database, &script, invocation->report));
    if (script.is_named && invocation->report->list_length == 0)
        report_note(invocation->report, "No rows. An address must be of the latest snapshot, or of "
                                        "--snapshot N; growth needs two snapshots.");
    return NULL;
}

const struct command sql_command = {
    .name = "sql",
    .operands = "[QUERY [ARGUMENT...]]",
    .summary = "Run read-only SQL, or a named query",
    .description = "Without a query it lists the named ones. The main tables are gc_sites, "
                   "gc_functions, collections, pauses, stack_frames, processes, counters, "
                   "heap_by_type, objects, refs, roots and holders. Only what the query needs is "
                   "read. Arguments fill its parameters, in order.",
    .example = "'SELECT function, collections FROM gc_sites LIMIT 5'",
    .option_groups =
        OPTIONS_REPORT | OPTIONS_EVENTS | OPTIONS_SKIP | OPTIONS_MEMORY | OPTIONS_SCRIPT,
    .takes_query = true,
    .may_lack_source = true,
    .run = run_sql,
};
