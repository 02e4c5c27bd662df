#include "sql/versions.h"

#include "sql/embedded.h"

/* What stands in for a table in the databases from before it was added or changed. */
static const struct stand_in {
    int64_t since_version;
    const char *table, *query;
} STAND_INS[] = {
    {2, "main.stack_allocations", "(SELECT *, NULL AS promoted_bytes FROM main.stack_allocations)"},
    {2, "main.processes", "(SELECT *, NULL AS peak_resident_size FROM main.processes)"},
    {2, "main.memory_samples", "(SELECT *, NULL AS cpu_ns FROM main.memory_samples)"},
    {2, "main.object_allocations",
     "(SELECT 0 AS snapshot_id, 0 AS address, 0 AS stack_id, 0 AS bytes WHERE 0)"},
    {2, "main.memory_parts",
     "(SELECT 0 AS snapshot_id, 0 AS estimated_size, 0 AS resident_heap_size, 0 AS "
     "malloc_used_size,"
     " 0 AS malloc_free_size, 0 AS tables_size, 0 AS stack_size, 0 AS file_size, 0 AS jit_size,"
     " 0 AS shared_size, '' AS allocator, 0 AS malloc_total_used, 0 AS malloc_total_free,"
     " 0 AS malloc_retained WHERE 0)"},
    {2, "main.malloc_arenas",
     "(SELECT 0 AS snapshot_id, 0 AS arena, 0 AS used_size, 0 AS free_size,"
     " 0 AS resident_free_size WHERE 0)"},
    {2, "main.fibers",
     "(SELECT 0 AS snapshot_id, 0 AS stack_id, 0 AS count, 0 AS address WHERE 0)"},
    {2, "main.holders",
     "(SELECT *, NULL AS external_is_estimate, NULL AS closure, NULL AS closure_count"
     " FROM main.holders)"},
    {2, "main.top_objects",
     "(SELECT 0 AS snapshot_id, 0 AS rank, 0 AS address, 0 AS uncertain_size WHERE 0)"},
    {2, "main.uncertain_parts",
     "(SELECT snapshot_id, holder_id, type, size + external_size AS size FROM main.objects"
     " WHERE reachable AND NOT exact"
     " AND snapshot_id IN (SELECT snapshot_id FROM main.heap_by_space WHERE uncertain_count))"},
    {2, "main.estimated_types", "(SELECT 0 AS snapshot_id, '' AS type WHERE 0)"},
};

static void append_view_removals(GString *script)
{
    g_autoptr(GRegex) regex = g_regex_new("^CREATE VIEW (\\w+)", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, sql_views, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_string_append_printf(script, "DROP VIEW IF EXISTS %s;", name);
    }
}

struct error *schema_upgrade(struct database *database)
{
    const char *const steps[SCHEMA_VERSION] = {sql_schema, sql_schema_2};
    int64_t version = 0;
    TRY(statement_integer(database, "PRAGMA user_version", NO_VALUES, &version));
    if (version == SCHEMA_VERSION)
        return NULL;
    g_autoptr(GString) script = g_string_new(NULL);
    g_string_printf(script, "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;",
                    APPLICATION_ID, SCHEMA_VERSION);
    if (version > 0)
        append_view_removals(script);
    for (; version < SCHEMA_VERSION; version++)
        g_string_append(script, steps[version]);
    g_string_append_printf(script, "%s COMMIT", sql_views);
    return statement_run_script(database, script->str);
}

struct error *schema_run_adapted(struct database *database, const char *script)
{
    int64_t version = 0;
    TRY(statement_integer(database, "PRAGMA user_version", NO_VALUES, &version));
    g_autoptr(GString) adapted = g_string_new(script);
    for (size_t i = 0; i < G_N_ELEMENTS(STAND_INS); i++) {
        if (version < STAND_INS[i].since_version)
            g_string_replace(adapted, STAND_INS[i].table, STAND_INS[i].query, 0);
    }
    return statement_run_script(database, adapted->str);
}
