#include "sql/scope.h"

#include "sql/aggregates.h"
#include "sql/embedded.h"
#include "sql/origins.h"
#include "sql/versions.h"

bool scope_filters_events(const struct scope *scope)
{
    return scope->since || scope->until || scope->longer_than >= 0;
}

struct error *scope_select_processes(struct database *database, int64_t process)
{
    TRY(statement_run(database,
                      "CREATE TEMP TABLE chosen_processes AS SELECT id FROM main.processes"
                      " WHERE ?1 IS NULL OR pid = ?1"
                      " OR (id = ?1 AND NOT EXISTS (SELECT 1 FROM main.processes WHERE pid = ?1))",
                      VALUES(value_known(process))));
    return schema_run_adapted(database,
                              "CREATE TEMP VIEW processes AS"
                              " SELECT * FROM main.processes WHERE id IN chosen_processes");
}

static struct error *store_scope(struct database *database, const struct scope *scope)
{
    TRY(statement_run(database,
                      "CREATE TEMP TABLE scope AS SELECT ? AS snapshot, ? AS since,"
                      " ? AS until, ? AS longer_than, ? AS under, ? AS keeps_symbols",
                      VALUES(value_known(scope->snapshot), value_known(scope->since),
                             value_known(scope->until), value_measured(scope->longer_than),
                             value_text(scope->under), value_integer(scope->keeps_symbols))));
    TRY(statement_run_script(database, "CREATE TEMP TABLE skips (pattern TEXT)"));
    for (size_t i = 0; scope->skips && i < scope->skips->len; i++)
        TRY(statement_run(database, "INSERT INTO skips VALUES (?)",
                          VALUES(value_text(scope->skips->pdata[i]))));
    return NULL;
}

static struct error *filter_snapshot_tables(struct database *database)
{
    static const char *const TABLES[] = {
        "snapshot_parts",     "omissions",      "counters",      "settings",        "threads",
        "heap_by_type",       "heap_by_space",  "faults",        "holders",         "heap_types",
        "heap_objects",       "heap_refs",      "heap_roots",    "heap_variables",  "strings",
        "object_allocations", "memory_parts",   "malloc_arenas", "estimated_types", "fibers",
        "top_objects",        "uncertain_parts"};
    g_autoptr(GString) script = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++)
        g_string_append_printf(
            script,
            "CREATE TEMP VIEW %s AS SELECT * FROM main.%s WHERE snapshot_id IN chosen_snapshots;",
            TABLES[i], TABLES[i]);
    return schema_run_adapted(database, script->str);
}

struct error *scope_choose_snapshots(struct database *database, const char *part)
{
    TRY(statement_run_script(database, "DELETE FROM chosen_snapshots"));
    return statement_run(database, sql_scope_snapshots, VALUES(value_text(part)));
}

struct error *scope_apply(struct database *database, const struct scope *scope)
{
    TRY(aggregates_register(database));
    TRY(origins_register(database, scope->application_directories));
    TRY(store_scope(database, scope));
    TRY(schema_run_adapted(database, sql_scope));
    if (!scope_filters_events(scope) && !scope->process)
        TRY(statement_run_script(database, sql_scope_all_events));
    TRY(scope_choose_snapshots(database, scope->part));
    TRY(filter_snapshot_tables(database));
    TRY(statement_run_script(database, scope_filters_events(scope) ? sql_scope_summed_totals
                                                                   : sql_scope_stored_totals));
    /* A stored view sees only stored tables. */
    g_autoptr(GString) views = g_string_new(sql_views);
    g_string_replace(views, "CREATE VIEW", "CREATE TEMP VIEW", 0);
    return statement_run_script(database, views->str);
}

struct error *scope_store_sites(struct database *database)
{
    return statement_run_script(database, sql_scope_stored_sites);
}
