/* Loads the few objects of a stored heap that a report needs, with the results of the analyses that
 * were stored with them. The database is untrusted, as in heap_loader.c. */
#include "sql/heap_loader.h"

#include "core_reader/base/bitmap.h"
#include "core_reader/model/heap_builder.h"
#include "sql/embedded.h"

/* Holders keep their ids, so they are not merged by name as heap_add_holder would. */
static struct error *load_holder(struct loader *loader, sqlite3_stmt *row)
{
    enum { ID, KIND, NAME, THREAD, EXACT, SIZE, EXTERNAL, COUNT, ESTIMATE, CLOSURE, CLOSURES };
    if (number_at(row, ID) != loader->heap->holders->len)
        return table_is_damaged("holders");
    struct holder holder = {.kind = intern_text(statement_text(row, KIND)),
                            .name = intern_text(statement_text(row, NAME)),
                            .thread = (pid_t)number_at(row, THREAD),
                            .is_exact = number_at(row, EXACT),
                            .retained_size = number_at(row, SIZE),
                            .retained_external_size = number_at(row, EXTERNAL),
                            .retained_count = number_at(row, COUNT),
                            .largest = NO_OBJECT,
                            .retains_estimate = number_at(row, ESTIMATE),
                            .closure = intern_text(statement_text(row, CLOSURE)),
                            .closure_count = (uint32_t)number_at(row, CLOSURES)};
    holder.lasting_name = holder.name;
    g_ptr_array_add(loader->heap->holders, g_memdup2(&holder, sizeof holder));
    return NULL;
}

/* A dominator retains more objects than any that it dominates, so it comes first. */
static const char ANALYSIS_SQL[] =
    "SELECT address, exact, retained_size, retained_external_size, retained_count, outer_object,"
    " holder_id, external_is_estimate, iif(is_on_path, parent, NULL)"
    " FROM temp.excerpt WHERE reachable ORDER BY retained_count DESC";

static struct error *load_analysis(struct loader *loader, sqlite3_stmt *row)
{
    enum { ADDRESS, EXACT, SIZE, EXTERNAL, COUNT, DOMINATOR, HOLDER, ESTIMATE, PARENT };
    struct heap *heap = loader->heap;
    object_id object = heap_find(heap, number_at(row, ADDRESS));
    object_id dominator = heap_find(heap, number_at(row, DOMINATOR));
    if (object == NO_OBJECT || number_at(row, HOLDER) >= heap->holders->len ||
        number_at(row, COUNT) - 1 >= (uint64_t)loader->expected_count ||
        (number_at(row, DOMINATOR) &&
         (dominator == NO_OBJECT || !(heap->flags[dominator] & OBJECT_IS_REACHED))))
        return table_is_damaged("heap_objects");
    heap->flags[object] |= OBJECT_IS_REACHED | OBJECT_RETAINS_EXTERNAL |
                           (number_at(row, EXACT) ? 0 : OBJECT_IS_UNCERTAIN);
    heap->dominators_first[heap->reached_count++] = object;
    heap->dominators[object] = dominator;
    heap->holder_of[object] = (uint32_t)number_at(row, HOLDER);
    heap->retained[object] =
        number_at(row, SIZE) / HEAP_UNIT << heap->count_bits | number_at(row, COUNT);
    heap->retained_externals[object] = number_at(row, EXTERNAL);
    bitmap_add_if(heap->retains_estimate, object, number_at(row, ESTIMATE));
    heap->parents[object] = heap_find(heap, number_at(row, PARENT));
    return NULL;
}

static struct error *load_analyses(struct database *database, struct loader *loader)
{
    struct heap *heap = loader->heap;
    heap->count_bits = g_bit_storage((uint32_t)loader->expected_count);
    TRY(SCRATCH_NEW(heap->dominators_first, heap->count));
    TRY(SCRATCH_NEW(heap->dominators, heap->count));
    TRY(SCRATCH_NEW(heap->holder_of, heap->count));
    TRY(SCRATCH_NEW(heap->retained, heap->count));
    TRY(SCRATCH_NEW(heap->retained_externals, heap->count));
    TRY(SCRATCH_NEW(heap->retains_estimate, bitmap_words(heap->count)));
    TRY(SCRATCH_NEW(heap->parents, heap->count));
    return load_rows(database, ANALYSIS_SQL, NO_VALUES, loader, load_analysis);
}

static const char PATH_REFS_SQL[] =
    "SELECT src, dst, label, r.exact FROM temp.excerpt AS e CROSS JOIN main.heap_refs AS r"
    " ON r.snapshot_id = ? AND src = parent AND dst = address WHERE is_on_path"
    " ORDER BY src, position";

static const char PATH_ROOTS_SQL[] =
    "SELECT r.address, r.holder_id FROM temp.excerpt AS e CROSS JOIN main.heap_roots AS r"
    " ON r.snapshot_id = ? AND r.address = e.address WHERE is_on_path ORDER BY r.holder_id";

static struct error *load_root(struct loader *loader, sqlite3_stmt *row)
{
    enum { ADDRESS, HOLDER };
    object_id object = heap_find(loader->heap, number_at(row, ADDRESS));
    if (object == NO_OBJECT || number_at(row, HOLDER) >= loader->heap->holders->len)
        return table_is_damaged("heap_roots");
    return heap_add_root(loader->heap, (uint32_t)number_at(row, HOLDER), object);
}

static struct error *load_retainer(struct loader *loader, sqlite3_stmt *row)
{
    enum { ADDRESS, UNCERTAIN_SIZE };
    struct retainer retainer = {heap_find(loader->heap, number_at(row, ADDRESS)),
                                number_at(row, UNCERTAIN_SIZE)};
    if (retainer.object == NO_OBJECT || !(loader->heap->flags[retainer.object] & OBJECT_IS_REACHED))
        return table_is_damaged("top_objects");
    g_array_append_val(loader->heap->retainers, retainer);
    return NULL;
}

static struct error *load_excerpt(struct database *database, struct values snapshot_and_rows,
                                  struct loader *loader)
{
    TRY(load_objects(database,
                     "SELECT " STORED_OBJECT_COLUMNS " FROM temp.excerpt ORDER BY address",
                     snapshot_and_rows, loader));
    TRY(load_rows(database,
                  "SELECT id, kind, name, thread, exact, retained_size, retained_external_size,"
                  " retained_count, external_is_estimate, closure, closure_count"
                  " FROM main.holders WHERE snapshot_id = ? ORDER BY id",
                  snapshot_and_rows, loader, load_holder));
    TRY(load_analyses(database, loader));
    TRY(load_refs(database, PATH_REFS_SQL, snapshot_and_rows, loader));
    TRY(load_rows(database, PATH_ROOTS_SQL, snapshot_and_rows, loader, load_root));
    loader->heap->retainers = g_array_new(false, false, sizeof(struct retainer));
    TRY(load_rows(database,
                  "SELECT address, uncertain_size FROM main.top_objects"
                  " WHERE snapshot_id = ? AND rank < ? ORDER BY rank",
                  snapshot_and_rows, loader, load_retainer));
    heap_end_refs(loader->heap);
    return NULL;
}

struct error *heap_tables_load_excerpt(struct database *database, int64_t snapshot_id,
                                       struct excerpt wanted, struct heap **heap)
{
    struct value id = value_integer(snapshot_id);
    struct value top_rows = value_integer(wanted.top_rows);
    int64_t has_answers = 0;
    TRY(statement_integer(database, "SELECT 1 FROM top_objects WHERE snapshot_id = ?", VALUES(id),
                          &has_answers));
    if (!has_answers)
        return NULL;
    CLEANUP(heap) struct heap *loaded = heap_create(true);
    struct loader loader = {loaded};
    TRY(count_objects(database, VALUES(id), &loader.expected_count));
    int64_t limit = excerpt_limit(loader.expected_count);
    TRY(statement_run(
        database, sql_excerpt_choose,
        VALUES(id, value_integer((int64_t)wanted.path_to), value_integer(limit + 1))));
    int64_t count = 0;
    TRY(statement_integer(database, "SELECT count(*) FROM temp.excerpt", NO_VALUES, &count));
    if (count >= limit) /* the query may have stopped early */
        return NULL;
    loaded->is_excerpt = true;
    TRY(load_excerpt(database, VALUES(id, top_rows), &loader));
    *heap = g_steal_pointer(&loaded);
    return NULL;
}
