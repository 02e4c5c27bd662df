/* Writes the summaries of a heap: its census, faults, parts of memory and holders. */
#include "sql/heap_writer.h"

#include "core_reader/model/redaction.h"
#include "sql/batch.h"

enum { MAX_FAULTS = 1000 };

struct error *heap_tables_write_census(struct database *database, const char *table,
                                       int64_t snapshot_id, const GArray *rows)
{
    CLEANUP(batch) struct batch *batch = batch_create(database, table);
    for (size_t i = 0; i < rows->len; i++) {
        const struct census_row *row = &g_array_index(rows, struct census_row, i);
        TRY(batch_add(batch,
                      VALUES(value_integer(snapshot_id), value_text(row->name),
                             number(row->certain.count + row->uncertain.count),
                             number(row->certain.size + row->uncertain.size),
                             number(row->certain.external_size + row->uncertain.external_size),
                             number(row->uncertain.count), number(row->uncertain.size),
                             number(row->garbage.count), number(row->garbage.size),
                             number(row->garbage.external_size))));
    }
    return batch_finish(batch);
}

static struct error *write_faults(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.faults");
    for (size_t i = 0; i < MIN(heap->fault_count, MAX_FAULTS); i++) {
        const struct fault *fault = &heap->faults[i];
        TRY(batch_add(
            batch,
            VALUES(
                writer->snapshot_id, number(fault->at),
                value_text(fault->object == NO_OBJECT ? NULL : heap_type_of(heap, fault->object)),
                value_measured(fault->field),
                fault->word && writer->keeps_program_data ? number(fault->word) : NULL_VALUE,
                value_text(fault->problem))));
    }
    TRY(batch_finish(batch));
    return statement_run(writer->database, "UPDATE main.snapshots SET faults = ? WHERE id = ?",
                         VALUES(number(heap->fault_count), writer->snapshot_id));
}

static struct error *write_memory_parts(const struct writer *writer,
                                        const struct memory_parts *parts)
{
    TRY(statement_run(
        writer->database,
        "INSERT INTO main.memory_parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES(writer->snapshot_id, value_measured(parts->estimated_size),
               value_measured(parts->resident_heap_size), value_measured(parts->malloc_used_size),
               value_measured(parts->malloc_free_size), value_measured(parts->tables_size),
               value_measured(parts->stack_size), value_measured(parts->file_size),
               value_measured(parts->jit_size), value_measured(parts->shared_size),
               value_text(parts->allocator), value_measured(parts->malloc_total_used),
               value_measured(parts->malloc_total_free), value_measured(parts->malloc_retained))));
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.malloc_arenas");
    for (size_t i = 0; i < parts->arenas->len; i++) {
        const struct arena_sizes *arena = &g_array_index(parts->arenas, struct arena_sizes, i);
        TRY(batch_add(batch, VALUES(writer->snapshot_id, number(i), value_integer(arena->used_size),
                                    value_integer(arena->free_size),
                                    value_measured(arena->resident_free_size))));
    }
    return batch_finish(batch);
}

static struct error *write_estimated_types(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.estimated_types");
    for (size_t i = 0; i < heap->type_names->len; i++) {
        if (g_hash_table_contains(heap->estimated_types, heap->type_names->pdata[i]))
            TRY(batch_add(batch,
                          VALUES(writer->snapshot_id, value_text(heap->type_names->pdata[i]))));
    }
    return batch_finish(batch);
}

static struct error *write_holders(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.holders");
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        const struct holder *holder = heap_holder(heap, i);
        const char *name =
            writer->keeps_program_data ? holder->name : holder_without_data(holder->name);
        TRY(batch_add(batch,
                      VALUES(writer->snapshot_id, number(i), value_text(holder->kind),
                             value_text(name), value_text(holder->lasting_name),
                             value_known(holder->thread), number(holder->is_exact),
                             number(holder->retained_size), number(holder->retained_external_size),
                             number(holder->retained_count), address_of(heap, holder->largest),
                             number(holder->retains_estimate), value_text(holder->closure),
                             value_known(holder->closure_count))));
    }
    return batch_finish(batch);
}

static struct error *write_uncertain_parts(const struct writer *writer)
{
    const struct heap *heap = writer->heap;
    g_autofree uint64_t *of_holder = g_new0(uint64_t, heap->holders->len + 1);
    g_autofree uint64_t *of_type = g_new0(uint64_t, heap->type_names->len + 1);
    for (object_id object = 0; object < heap->count; object++) {
        uint64_t size = heap_uncertain_size(heap, object);
        if (size) {
            of_holder[heap->holder_of[object]] += size;
            of_type[heap->types[object]] += size;
        }
    }
    CLEANUP(batch) struct batch *batch = batch_create(writer->database, "main.uncertain_parts");
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        if (of_holder[i])
            TRY(batch_add(
                batch, VALUES(writer->snapshot_id, number(i), NULL_VALUE, number(of_holder[i]))));
    }
    for (uint32_t i = 0; i < heap->type_names->len; i++) {
        if (of_type[i])
            TRY(batch_add(batch,
                          VALUES(writer->snapshot_id, NULL_VALUE,
                                 value_text(heap->type_names->pdata[i]), number(of_type[i]))));
    }
    return batch_finish(batch);
}

struct error *heap_tables_write(struct database *database, int64_t snapshot_id,
                                const struct snapshot *snapshot)
{
    struct writer writer = {database, value_integer(snapshot_id), snapshot->heap,
                            snapshot->parts & SNAPSHOT_PROGRAM_DATA};
    if (snapshot->parts & (SNAPSHOT_OBJECT_ROWS | SNAPSHOT_REF_ROWS))
        TRY(heap_writer_check_space(&writer));
    TRY(heap_tables_write_census(database, "main.heap_by_type", snapshot_id, snapshot->types));
    TRY(heap_tables_write_census(database, "main.heap_by_space", snapshot_id, snapshot->spaces));
    TRY(write_faults(&writer));
    TRY(write_memory_parts(&writer, &snapshot->memory));
    TRY(write_estimated_types(&writer));
    if (snapshot->parts & SNAPSHOT_HOLDERS) {
        TRY(write_holders(&writer));
        TRY(write_uncertain_parts(&writer));
    }
    return heap_writer_add_graph(&writer, snapshot->parts);
}
