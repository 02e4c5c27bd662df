/* Writes the tables of a heap that have a row for each object, reference, root or string. */
#include "core_reader/base/bitmap.h"
#include "core_reader/base/progress.h"
#include "core_reader/model/redaction.h"
#include "core_reader/model/runtime.h"
#include "sql/batch.h"
#include "sql/heap_writer.h"

static struct error *write_types_and_roots(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    CLEANUP(batch) struct batch *types = batch_create(writer->database, "main.heap_types");
    for (size_t i = 0; i < heap->type_names->len; i++)
        TRY(batch_add(
            types, VALUES(writer->snapshot_id, number(i), value_text(heap->type_names->pdata[i]))));
    TRY(batch_finish(types));
    CLEANUP(batch) struct batch *roots = batch_create(writer->database, "main.heap_roots");
    for (size_t i = 0; i < heap->root_count; i++)
        TRY(batch_add(roots, VALUES(writer->snapshot_id, address_of(heap, heap->roots[i].object),
                                    number(heap->roots[i].holder))));
    return batch_finish(roots);
}

static struct error *write_variables(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.heap_variables");
    for (size_t i = 0; i < heap->variable_count; i++) {
        const struct variable *variable = &heap->variables[i];
        TRY(batch_add(batch, VALUES(writer->snapshot_id, address_of(heap, variable->object),
                                    number(variable->holder), address_of(heap, variable->owner))));
    }
    return batch_finish(batch);
}

static struct error *write_top_objects(const struct writer *writer)
{
    const GArray *retainers = writer->heap->retainers;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.top_objects");
    for (size_t i = 0; i < retainers->len; i++) {
        const struct retainer *each = &g_array_index(retainers, struct retainer, i);
        TRY(batch_add(batch,
                      VALUES(writer->snapshot_id, number(i), address_of(writer->heap, each->object),
                             number(each->uncertain_size))));
    }
    return batch_finish(batch);
}

static struct error *write_nearest_retainer(const struct writer *writer, const uint32_t *nearest,
                                            object_id object, struct batch *batch)
{
    const struct heap *heap = writer->heap;
    object_id dominator =
        heap->flags[object] & OBJECT_IS_REACHED ? heap->dominators[object] : NO_OBJECT;
    if (dominator == NO_OBJECT || !nearest[dominator])
        return NULL;
    return batch_add(batch, VALUES(writer->snapshot_id, address_of(heap, object),
                                   address_of(heap, nearest[dominator] - 1)));
}

static struct error *write_nearest_retainers(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    if (heap->allocation_count == 0 || (int64_t)heap->allocation_count > excerpt_limit(heap->count))
        return NULL;
    const struct retainer *retainers = (const void *)heap->retainers->data;
    AUTO_SCRATCH uint32_t *nearest = NULL; /* one more than an object_id */
    TRY(SCRATCH_NEW(nearest, heap->count));
    for (size_t i = 0; i < heap->retainers->len; i++)
        nearest[retainers[i].object] = retainers[i].object + 1;
    heap_inherit_numbers(heap, nearest);
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.nearest_retainers");
    for (size_t i = 0; i < heap->retainers->len; i++)
        TRY(write_nearest_retainer(writer, nearest, retainers[i].object, batch));
    for (size_t i = 0; i < heap->allocation_count; i++)
        TRY(write_nearest_retainer(writer, nearest, heap->allocations[i].object, batch));
    return batch_finish(batch);
}

/* The flags and offsets of packed_objects, which schema_2.sql describes. */
enum { PACKED_YOUNG = 1, PACKED_GARBAGE = 2, PACKED_UNCERTAIN = 4, PACKED_ESTIMATE = 8 };

static struct value offset_to(const struct heap *heap, address from, object_id object)
{
    return object < heap->count
               ? value_integer((int64_t)(heap_address_of(heap, object) - from) / HEAP_UNIT)
               : NULL_VALUE;
}

static struct error *write_object(const struct writer *writer, object_id object,
                                  struct batch *batch)
{
    const struct heap *heap = writer->heap;
    address at = heap_address_of(heap, object);
    uint64_t size = heap_size_of(heap, object);
    uint64_t external_size = heap_external_size(heap, object);
    unsigned flags = (heap->flags[object] & OBJECT_IS_YOUNG ? PACKED_YOUNG : 0) |
                     (heap->flags[object] & OBJECT_IS_UNCERTAIN ? PACKED_UNCERTAIN : 0);
    if (!(heap->flags[object] & OBJECT_IS_REACHED))
        return batch_add(batch, VALUES(writer->snapshot_id, number(at), number(heap->types[object]),
                                       number(size), number(external_size),
                                       number(flags | PACKED_GARBAGE), NULL_VALUE, NULL_VALUE,
                                       NULL_VALUE, NULL_VALUE, NULL_VALUE, NULL_VALUE));
    flags |= bitmap_has(heap->retains_estimate, object) ? PACKED_ESTIMATE : 0;
    object_id parent = heap->parents[object];
    object_id dominator = heap->dominators[object];
    return batch_add(batch,
                     VALUES(writer->snapshot_id, number(at), number(heap->types[object]),
                            number(size), number(external_size), number(flags),
                            number(heap_retained_size(heap, object) - size),
                            number(heap_retained_external(heap, object) - external_size),
                            number(heap_retained_count(heap, object) - 1),
                            number(heap->holder_of[object]), offset_to(heap, at, parent),
                            dominator == parent ? number(0) : offset_to(heap, at, dominator)));
}

typedef struct error *object_writer(const struct writer *writer, object_id object,
                                    struct batch *batch);

/* SQLite leaves an eighth of each page empty when the keys of a table without rowids arrive in
 * order. So every ninth object waits for a second pass, which fills that room. */
static struct error *write_for_each_object(const struct writer *writer, const char *table,
                                           const char *activity, object_writer *write)
{
    enum { PERIOD = 9 };
    uint32_t count = writer->heap->count;
    uint64_t done = 0;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, table);
    for (int pass = 0; pass < 2; pass++) {
        for (object_id object = 0; object < count; object++) {
            if ((object % PERIOD == 0) != pass)
                continue;
            TRY(progress_step(activity, done++, count));
            TRY(write(writer, object, batch));
        }
    }
    return batch_finish(batch);
}

static struct error *write_allocations(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.object_allocations");
    for (size_t i = 0; i < heap->allocation_count; i++) {
        TRY(progress_step("Writing the allocations", i, heap->allocation_count));
        const struct allocation *each = &heap->allocations[i];
        TRY(batch_add(batch, VALUES(writer->snapshot_id, address_of(heap, each->object),
                                    value_integer(heap_allocation_stack(heap, each->stack)->id),
                                    number(each->bytes))));
    }
    return batch_finish(batch);
}

/* An Integer key is stored as text, so that a later copy can tell it from an index. */
static struct value key_value(uint32_t key)
{
    char text[sizeof "[4294967295]"];
    g_snprintf(text, sizeof text, "[%u]", key);
    return value_text(intern_bytes(text));
}

static struct value label_value(const struct writer *writer, uint32_t label)
{
    if (label & LABEL_IS_KEY)
        return writer->keeps_program_data ? key_value(label & LABEL_NUMBER)
                                          : value_text(UNNAMED_KEY);
    if (!(label & LABEL_IS_NAME))
        return number(label & LABEL_NUMBER);
    const char *name = writer->heap->label_names->pdata[label & LABEL_NUMBER];
    return value_text(writer->keeps_program_data || !label_holds_data(name) ? name : UNNAMED_KEY);
}

static struct error *write_refs_of(const struct writer *writer, object_id object,
                                   struct batch *batch)
{
    enum { PREFETCH_DISTANCE = 16 };
    const struct heap *heap = writer->heap;
    for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++) {
        if (ref + PREFETCH_DISTANCE < heap->ref_count)
            __builtin_prefetch(&heap->low_addresses[heap->refs[ref + PREFETCH_DISTANCE]]);
        uint32_t label = heap->labels[ref];
        if (label != LABEL_OF_NO_REF)
            TRY(batch_add(batch,
                          VALUES(writer->snapshot_id, address_of(heap, object),
                                 number(ref - heap->first_ref[object]),
                                 address_of(heap, heap->refs[ref]), label_value(writer, label),
                                 number(!(label & LABEL_IS_GUESS)))));
    }
    return NULL;
}

/* NULL for a temporary database. */
static const char *file_of(struct database *database)
{
    const char *path = sqlite3_db_filename(database_connection(database), "main");
    return path && *path ? path : NULL;
}

/* The index by `dst` takes a third of the file and of the time, and gcwhy's reports do not need it.
 * So a file goes without it once it has a large heap. A temporary database is made only for a
 * query. The index leaves out the snapshot's id, which rarely differs and would slow down the sort.
 */
static struct error *write_indexed_refs(const struct writer *writer)
{
    enum { MAX_INDEXED_OBJECTS = 500000 };
    int64_t largest_heap = 0;
    TRY(statement_integer(writer->database,
                          "SELECT max(objects) FROM (SELECT sum(count + garbage_count) AS objects"
                          " FROM main.heap_by_space GROUP BY snapshot_id)",
                          NO_VALUES, &largest_heap));
    TRY(write_for_each_object(writer, "main.heap_refs", "Writing the references", write_refs_of));
    if (largest_heap > MAX_INDEXED_OBJECTS && file_of(writer->database))
        return NULL;
    TRY(progress_report("Indexing the references", 0, 0));
    return statement_run_script(writer->database,
                                "CREATE INDEX IF NOT EXISTS main.refs_by_dst ON heap_refs (dst)");
}

/* On a tmpfs, SQLite's files count as memory. */
struct error *heap_writer_check_space(const struct writer *writer)
{
    enum { BYTES_PER_ROW = 48 };
    uint64_t size = ((uint64_t)writer->heap->count + writer->heap->ref_count) * BYTES_PER_ROW;
    if (file_of(writer->database))
        TRY(scratch_check_file(file_of(writer->database), size));
    return scratch_check_file(scratch_directory(), size);
}

struct error *heap_writer_add_graph(const struct writer *writer, unsigned parts)
{
    if (parts & SNAPSHOT_OBJECT_ROWS) {
        TRY(write_types_and_roots(writer));
        TRY(write_variables(writer));
        TRY(write_for_each_object(writer, "main.packed_objects", "Writing the objects",
                                  write_object));
        TRY(write_top_objects(writer));
        TRY(write_nearest_retainers(writer));
    }
    if (parts & SNAPSHOT_ALLOCATION_ROWS)
        TRY(write_allocations(writer));
    return parts & SNAPSHOT_REF_ROWS ? write_indexed_refs(writer) : NULL;
}

static struct error *write_strings(const struct writer *writer, struct program *program)
{
    const struct heap *heap = writer->heap;
    g_autoptr(GString) text = g_string_new(NULL);
    for (object_id object = 0; object < heap->count; object++) {
        TRY(progress_step("Writing the strings", object, heap->count));
        int64_t length = -1;
        if (heap->flags[object] & OBJECT_IS_REACHED && program->runtime->read_string)
            TRY(program->runtime->read_string(program, heap_address_of(heap, object),
                                              MAX_STRING_SIZE, text, &length));
        if (length >= 0)
            TRY(statement_run(writer->database, "INSERT INTO main.strings VALUES (?, ?, ?, ?)",
                              VALUES(writer->snapshot_id, address_of(heap, object),
                                     value_integer(length), value_bytes(text))));
    }
    return statement_run(writer->database, "INSERT INTO main.snapshot_parts VALUES (?, 'strings')",
                         VALUES(writer->snapshot_id));
}

struct error *heap_tables_write_strings(struct database *database, struct program *program,
                                        const struct heap *heap)
{
    int64_t snapshot_id = 0;
    TRY(statement_integer(database, "SELECT max(id) FROM main.snapshots", NO_VALUES, &snapshot_id));
    TRY(statement_begin_transaction(database));
    return statement_end_transaction(
        database,
        write_strings(&(struct writer){database, value_integer(snapshot_id), heap}, program));
}
