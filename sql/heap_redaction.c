/* Removes or hides the program's data (strings, hash keys and raw words) in a database. */
#include "sql/heap_tables.h"

#include "core_reader/model/redaction.h"
#include "sql/versions.h"

/* A dump does not show which names of methods were made from data, so all of them count as data. */
#define IS_FRAME_OF_DUMP                                                                           \
    "(SELECT source = 'dump' FROM main.stacks AS s JOIN main.processes AS p ON p.id = "            \
    "s.process_id"                                                                                 \
    " WHERE s.id = stack_id)"

/* A database of gcwhy 0.1.0 has small Integer keys as numbers, like an array's indices. */
static const char ERASE_SQL[] =
    "DELETE FROM strings;"
    "DELETE FROM snapshot_parts WHERE part = 'strings';"
    "UPDATE faults SET word = NULL WHERE word NOTNULL;"
    "UPDATE stack_frames SET function = '" UNNAMED_METHOD "'"
    " WHERE function != '" UNNAMED_METHOD "' AND " IS_FRAME_OF_DUMP ";"
    "UPDATE holders SET name = holder_without_data(name) WHERE name != holder_without_data(name);"
    "UPDATE heap_refs SET label = '" UNNAMED_KEY "'"
    " WHERE typeof(label) = 'text' AND label_holds_data(label);"
    "UPDATE heap_refs SET label = '" UNNAMED_KEY "'"
    " WHERE typeof(label) = 'integer' AND (snapshot_id, src) IN ("
    "  SELECT snapshot_id, address FROM heap_objects WHERE (snapshot_id, type_id) IN ("
    "   SELECT snapshot_id, id FROM heap_types WHERE name = 'Hash'))";

static const char HIDE_SQL[] =
    "DROP VIEW temp.stored_frames;"
    "CREATE TEMP VIEW stored_frames AS"
    " SELECT stack_id, depth, file, line, is_library,"
    "  iif(" IS_FRAME_OF_DUMP ", '" UNNAMED_METHOD "', function) AS function"
    " FROM main.stack_frames;"
    "DROP VIEW temp.holders;"
    "CREATE TEMP VIEW holders AS"
    " SELECT snapshot_id, id, kind, holder_without_data(name) AS name, lasting_name, thread, exact,"
    "  retained_size, retained_external_size, retained_count, address, external_is_estimate"
    " FROM main.holders WHERE snapshot_id IN chosen_snapshots";

static void call_label_holds_data(sqlite3_context *context, int count G_GNUC_UNUSED,
                                  sqlite3_value **arguments)
{
    sqlite3_result_int(context, label_holds_data(argument_text(*arguments)));
}

static void call_holder_without_data(sqlite3_context *context, int count G_GNUC_UNUSED,
                                     sqlite3_value **arguments)
{
    sqlite3_result_text(context, g_strdup(holder_without_data(argument_text(*arguments))), -1,
                        g_free);
}

static struct error *register_functions(struct database *database)
{
    sqlite3 *connection = database_connection(database);
    if (sqlite3_create_function(connection, "label_holds_data", 1, SQLITE_UTF8, NULL,
                                call_label_holds_data, NULL, NULL) != SQLITE_OK ||
        sqlite3_create_function(connection, "holder_without_data", 1, SQLITE_UTF8, NULL,
                                call_holder_without_data, NULL, NULL) != SQLITE_OK)
        return database_error(database);
    return NULL;
}

struct error *heap_tables_erase_data(struct database *database)
{
    sqlite3 *connection = database_connection(database);
    int64_t earlier_changes = sqlite3_total_changes64(connection);
    TRY(register_functions(database));
    TRY(statement_run_script(database, ERASE_SQL));
    /* The unused parts of pages keep old copies of rows, until the file is rebuilt. */
    bool has_erased = sqlite3_total_changes64(connection) > earlier_changes;
    return has_erased ? statement_run_script(database, "VACUUM") : NULL;
}

struct error *heap_tables_hide_data(struct database *database)
{
    TRY(register_functions(database));
    return schema_run_adapted(database, HIDE_SQL);
}
