/* Rebuilds a heap's object graph from a database. The database is untrusted, so each number is
 * checked before it is used as an index. */
#include "sql/heap_loader.h"

#include "core_reader/base/progress.h"
#include "core_reader/model/heap_builder.h"

struct error *table_is_damaged(const char *table)
{
    return error_advise(
        error_new("the database's table %s is damaged, or has been changed.", table),
        "Export it again.");
}

static struct error *load_type(struct loader *loader, sqlite3_stmt *row)
{
    enum { ID, NAME };
    if (number_at(row, ID) != loader->heap->type_names->len)
        return table_is_damaged("heap_types");
    g_ptr_array_add(loader->heap->type_names, (void *)intern_text(statement_text(row, NAME)));
    return NULL;
}

static struct error *load_object(struct loader *loader, sqlite3_stmt *row)
{
    enum { ADDRESS, TYPE, SIZE, EXTERNAL_SIZE, IS_YOUNG, IS_REACHABLE };
    struct heap *heap = loader->heap;
    TRY(progress_step("Loading the objects", heap->count, (uint64_t)loader->expected_count));
    uint64_t type = number_at(row, TYPE);
    if (type >= heap->type_names->len)
        return table_is_damaged("heap_objects");
    uint8_t flags = (number_at(row, IS_YOUNG) ? OBJECT_IS_YOUNG : 0) |
                    (number_at(row, IS_REACHABLE) ? 0 : OBJECT_IS_DEAD);
    TRY(heap_add_object(heap, number_at(row, ADDRESS), number_at(row, SIZE) / HEAP_UNIT,
                        (uint32_t)type, flags));
    struct external external = {heap->count - 1, .size = number_at(row, EXTERNAL_SIZE)};
    return external.size ? heap_add_external(heap, external) : NULL;
}

static void begin_refs_up_to(struct loader *loader, object_id end)
{
    while (loader->next_source < end)
        heap_begin_refs(loader->heap, loader->next_source++);
}

static struct error *load_ref(struct loader *loader, sqlite3_stmt *row)
{
    enum { SOURCE, TARGET, LABEL, IS_EXACT };
    struct heap *heap = loader->heap;
    object_id source = heap_find(heap, number_at(row, SOURCE));
    object_id target = heap_find(heap, number_at(row, TARGET));
    if (source == NO_OBJECT || target == NO_OBJECT || source + 1 < loader->next_source)
        return table_is_damaged("heap_refs");
    if (heap->ref_count % UINT16_MAX == 0)
        TRY(progress_report("Loading the references", source, heap->count));
    begin_refs_up_to(loader, source + 1);
    uint32_t label = 0;
    if (heap->keeps_labels)
        label = sqlite3_column_type(row, LABEL) == SQLITE_INTEGER
                    ? number_at(row, LABEL) & LABEL_NUMBER
                    : heap_label(heap, statement_text(row, LABEL));
    return number_at(row, IS_EXACT) ? heap_add_ref(heap, target, label)
                                    : heap_add_guess(heap, target, label);
}

/* The queries for roots and variables share these columns. CROSS fixes the join order: otherwise
 * SQLite avoids the sort by scanning the whole table for each holder. */
#define HELD_COLUMNS "r.address, kind, name, lasting_name, thread, exact"
#define WITH_HOLDERS                                                                               \
    " AS r CROSS JOIN main.holders AS h ON h.snapshot_id = r.snapshot_id AND id = holder_id"       \
    " WHERE r.snapshot_id = ? ORDER BY id"
enum { HELD_ADDRESS, HOLDER_KIND, HOLDER_NAME, LASTING_NAME, THREAD, HOLDER_IS_EXACT, OWNER };

static uint32_t load_holder(struct heap *heap, sqlite3_stmt *row)
{
    struct holder holder = {statement_text(row, HOLDER_KIND), statement_text(row, HOLDER_NAME),
                            statement_text(row, LASTING_NAME), (pid_t)number_at(row, THREAD),
                            number_at(row, HOLDER_IS_EXACT)};
    return heap_add_holder(heap, holder);
}

static struct error *load_root(struct loader *loader, sqlite3_stmt *row)
{
    object_id object = heap_find(loader->heap, number_at(row, HELD_ADDRESS));
    if (object == NO_OBJECT)
        return table_is_damaged("heap_roots");
    return heap_add_root(loader->heap, load_holder(loader->heap, row), object);
}

static struct error *load_variable(struct loader *loader, sqlite3_stmt *row)
{
    struct heap *heap = loader->heap;
    struct variable variable = {load_holder(heap, row), heap_find(heap, number_at(row, OWNER)),
                                heap_find(heap, number_at(row, HELD_ADDRESS))};
    if (variable.owner == NO_OBJECT || variable.object == NO_OBJECT)
        return table_is_damaged("heap_variables");
    return heap_add_variable(heap, variable);
}

static const char HOLDINGS_SQL[] =
    "SELECT r.address, kind, name, lasting_name, thread, h.exact FROM main.heap_objects AS r"
    " CROSS JOIN main.holders AS h ON h.snapshot_id = r.snapshot_id AND id = holder_id"
    " WHERE r.snapshot_id = ? AND dominator IS NULL AND kind = '" HOLDER_SHARED "'";

static struct error *load_holding(struct loader *loader, sqlite3_stmt *row)
{
    struct heap *heap = loader->heap;
    object_id object = heap_find(heap, number_at(row, HELD_ADDRESS));
    if (object == NO_OBJECT)
        return table_is_damaged("heap_objects");
    TRY(SCRATCH_FIT(heap->stored_holdings, heap->stored_holding_count + 1));
    heap->stored_holdings[heap->stored_holding_count++] =
        (struct root){load_holder(heap, row), object};
    return NULL;
}

static const char MALLOC_HOLDERS_SQL[] =
    "SELECT name, retained_external_size FROM main.holders"
    " WHERE snapshot_id = ? AND kind = '" HOLDER_MALLOC "' ORDER BY id";

static struct error *load_malloc_holder(struct loader *loader, sqlite3_stmt *row)
{
    enum { NAME, SIZE };
    heap_add_malloc_holder(loader->heap, statement_text(row, NAME), number_at(row, SIZE));
    return NULL;
}

static struct error *load_estimated_type(struct loader *loader, sqlite3_stmt *row)
{
    g_hash_table_add(loader->heap->estimated_types, (void *)intern_text(statement_text(row, 0)));
    return NULL;
}

static struct error *load_allocation(struct loader *loader, sqlite3_stmt *row)
{
    enum { ADDRESS, STACK_ID, BYTES };
    struct heap *heap = loader->heap;
    void *key = GSIZE_TO_POINTER(number_at(row, STACK_ID));
    struct allocation allocation = {
        heap_find_around(heap, number_at(row, ADDRESS)),
        GPOINTER_TO_INT(g_hash_table_lookup(loader->stack_numbers, key)), number_at(row, BYTES)};
    if (allocation.object == NO_OBJECT || allocation.bytes > MAX_ALLOCATION_BYTES)
        return table_is_damaged("object_allocations");
    if (!allocation.stack) {
        allocation.stack = heap_add_allocation_stack(
            heap, (struct allocation_stack){.id = sqlite3_column_int64(row, STACK_ID)});
        g_hash_table_insert(loader->stack_numbers, key, GINT_TO_POINTER(allocation.stack));
    }
    return heap_add_allocation(heap, allocation);
}

struct error *load_rows(struct database *database, const char *sql, struct values values,
                        struct loader *loader, row_loader *load)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(statement_prepare(database, sql, values, &statement));
    for (int result; (result = sqlite3_step(statement)) != SQLITE_DONE;)
        TRY(result == SQLITE_ROW ? load(loader, statement) : database_error(database));
    return NULL;
}

struct error *count_objects(struct database *database, struct values snapshot, int64_t *count)
{
    return statement_integer(
        database, "SELECT sum(count + garbage_count) FROM main.heap_by_space WHERE snapshot_id = ?",
        snapshot, count);
}

struct error *load_objects(struct database *database, const char *sql, struct values snapshot,
                           struct loader *loader)
{
    TRY(load_rows(database,
                  "SELECT id, name FROM main.heap_types WHERE snapshot_id = ? ORDER BY id",
                  snapshot, loader, load_type));
    TRY(load_rows(database, "SELECT type FROM estimated_types WHERE snapshot_id = ?", snapshot,
                  loader, load_estimated_type));
    TRY(load_rows(database, sql, snapshot, loader, load_object));
    return heap_end_objects(loader->heap);
}

struct error *load_refs(struct database *database, const char *sql, struct values snapshot,
                        struct loader *loader)
{
    TRY(load_rows(database, sql, snapshot, loader, load_ref));
    begin_refs_up_to(loader, loader->heap->count);
    return NULL;
}

struct error *heap_tables_load(struct database *database, int64_t snapshot_id, bool keeps_labels,
                               struct heap **heap)
{
    CLEANUP(heap) struct heap *loaded = heap_create(keeps_labels);
    struct loader loader = {loaded};
    struct values snapshot = VALUES(value_integer(snapshot_id));
    TRY(count_objects(database, snapshot, &loader.expected_count));
    TRY(load_objects(database,
                     "SELECT " STORED_OBJECT_COLUMNS " FROM main.heap_objects WHERE snapshot_id = ?"
                     " ORDER BY address",
                     snapshot, &loader));
    if (loaded->count != loader.expected_count)
        return table_is_damaged("heap_objects");
    TRY(load_refs(database,
                  "SELECT src, dst, label, exact FROM main.heap_refs WHERE snapshot_id = ?"
                  " ORDER BY src, position",
                  snapshot, &loader));
    TRY(load_rows(database, "SELECT " HELD_COLUMNS " FROM main.heap_roots" WITH_HOLDERS, snapshot,
                  &loader, load_root));
    TRY(load_rows(database, "SELECT " HELD_COLUMNS ", owner FROM main.heap_variables" WITH_HOLDERS,
                  snapshot, &loader, load_variable));
    TRY(load_rows(database, HOLDINGS_SQL, snapshot, &loader, load_holding));
    TRY(load_rows(database, MALLOC_HOLDERS_SQL, snapshot, &loader, load_malloc_holder));

    heap_end_refs(loaded);
    *heap = g_steal_pointer(&loaded);
    return NULL;
}

struct error *heap_tables_load_allocations(struct database *database, int64_t snapshot_id,
                                           struct heap *heap)
{
    g_autoptr(GHashTable) stack_numbers = g_hash_table_new(NULL, NULL);
    return load_rows(
        database, "SELECT address, stack_id, bytes FROM object_allocations WHERE snapshot_id = ?",
        VALUES(value_integer(snapshot_id)), &(struct loader){heap, .stack_numbers = stack_numbers},
        load_allocation);
}
