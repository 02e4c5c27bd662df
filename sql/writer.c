/* Writes processes, histories and snapshots into a database. database.h has the interface. */
#include "core_reader/model/source_files.h"
#include "sql/batch.h"
#include "sql/heap_tables.h"

static const struct {
    enum snapshot_part part;
    const char *name;
} PARTS[] = {
    {SNAPSHOT_COUNTERS, "counters"},
    {SNAPSHOT_STACKS, "stacks"},
    {SNAPSHOT_HEAP, "heap"},
};

struct writer {
    struct database *database;
    int64_t process_id;
    int64_t snapshot_id;
    struct batch *frames;
    bool owns_transaction; /* false inside the caller's transaction */
};

#define WRITE(writer, sql, ...) statement_run((writer)->database, sql, VALUES(__VA_ARGS__))

typedef struct error *element_writer(const struct writer *writer, const void *element);

static struct error *write_each(const struct writer *writer, GArray *array, element_writer *write)
{
    size_t size = g_array_get_element_size(array);
    for (size_t i = 0; i < array->len; i++)
        TRY(write(writer, array->data + i * size));
    return NULL;
}

static struct error *begin(struct writer *writer)
{
    writer->owns_transaction = sqlite3_get_autocommit(database_connection(writer->database));
    return writer->owns_transaction ? statement_begin_transaction(writer->database) : NULL;
}

static struct error *end(const struct writer *writer, struct error *error)
{
    return writer->owns_transaction ? statement_end_transaction(writer->database, error) : error;
}

static struct value global_id(const struct writer *writer, int64_t local_id)
{
    if (local_id <= 0)
        return NULL_VALUE;
    return value_integer((writer->process_id - 1) << LOCAL_ID_BITS | local_id);
}

static struct error *write_frames(const struct writer *writer, struct value stack_id,
                                  const GArray *recorded)
{
    g_autoptr(GArray) frames = g_array_copy((GArray *)recorded);
    frames_favour_application(frames);
    TRY(WRITE(writer, "REPLACE INTO main.stacks VALUES (?, ?)", stack_id,
              value_integer(writer->process_id)));
    for (size_t depth = 0; depth < frames->len; depth++) {
        const struct frame *frame = &g_array_index(frames, struct frame, depth);
        TRY(batch_add(writer->frames,
                      VALUES(stack_id, value_integer((int64_t)depth), value_text(frame->function),
                             value_text(frame->file), value_known(frame->line),
                             value_integer(frame->is_library))));
    }
    return NULL;
}

static struct error *write_stack(const struct writer *writer, const void *element)
{
    const struct stack *stack = element;
    return write_frames(writer, global_id(writer, stack->id), stack->frames);
}

static struct error *write_collection(const struct writer *writer, const void *element)
{
    const struct collection *collection = element;
    return WRITE(writer,
                 "REPLACE INTO main.collections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 global_id(writer, collection->id), value_integer(writer->process_id),
                 value_text(collection->kind), value_text(collection->cause),
                 value_measured(collection->compactions), value_known(collection->start_ns),
                 value_known(collection->end_ns), value_measured(collection->heap_before),
                 value_measured(collection->heap_after), value_known(collection->thread),
                 global_id(writer, collection->stack_id), value_integer(collection->exact),
                 value_text(collection->reason));
}

static struct error *write_pause(const struct writer *writer, const void *element)
{
    const struct pause *pause = element;
    return WRITE(writer, "REPLACE INTO main.pause_events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 global_id(writer, pause->id), value_integer(writer->process_id),
                 global_id(writer, pause->collection_id), value_text(pause->phase),
                 value_text(pause->cause), value_known(pause->start_ns),
                 value_measured(pause->duration_ns), value_measured(pause->cpu_ns),
                 value_known(pause->thread), value_measured(pause->domain),
                 global_id(writer, pause->stack_id));
}

static struct error *write_total(const struct writer *writer, const void *element)
{
    const struct stack_total *total = element;
    return WRITE(writer,
                 "REPLACE INTO main.stack_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 global_id(writer, total->id), value_integer(writer->process_id),
                 global_id(writer, total->stack_id), value_text(total->cause),
                 value_integer(total->exact), value_measured(total->minor),
                 value_measured(total->major), value_measured(total->compactions),
                 value_measured(total->pauses), value_measured(total->pause_ns),
                 value_measured(total->max_pause_ns), value_measured(total->cpu_ns));
}

static struct error *write_allocations(const struct writer *writer, const void *element)
{
    const struct allocation_total *total = element;
    return WRITE(writer, "REPLACE INTO main.stack_allocations VALUES (?, ?, ?, ?, ?, ?, ?)",
                 global_id(writer, total->id), value_integer(writer->process_id),
                 global_id(writer, total->stack_id), value_measured(total->samples),
                 value_measured(total->bytes), value_measured(total->live_bytes),
                 value_measured(total->promoted_bytes));
}

static struct error *write_sampling(const struct writer *writer, const struct sampling *sampling)
{
    if (sampling->interval <= 0)
        return NULL;
    return WRITE(writer, "REPLACE INTO main.sampling VALUES (?, ?, ?, ?, ?, ?, ?)",
                 value_integer(writer->process_id), value_integer(sampling->interval),
                 value_text(sampling->coverage), value_known(sampling->stopped_at),
                 value_text(sampling->stop_reason), value_integer(sampling->untracked_samples),
                 value_integer(sampling->untracked_bytes));
}

static struct error *write_history(const struct writer *writer, const struct history *history)
{
    struct value process_id = value_integer(writer->process_id);
    TRY(WRITE(writer,
              "UPDATE main.processes SET parent_pid = coalesce(parent_pid, ?), started_at = ?,"
              " recorded_ns = ?, cpu_ns = ?, overwritten_events = ?5, unseen_collections = ?6,"
              " lost_events = ?5 + ?6 + coalesce(dropped_events, 0),"
              " dropped_events = coalesce(dropped_events, 0), gap_events = ?,"
              " times_are_lower_bounds = ?, times_are_disturbed = ?, peak_resident_size = ?"
              " WHERE id = ?",
              value_known(history->process.parent_pid), value_known(history->started_at),
              value_measured(history->recorded_ns), value_measured(history->cpu_ns),
              value_measured(history->overwritten_events),
              value_measured(history->unseen_collections), value_measured(history->gap_events),
              value_integer(history->times_are_lower_bounds),
              value_integer(history->times_are_disturbed), value_known(history->peak_resident_size),
              process_id));
    TRY(write_each(writer, history->stacks, write_stack));
    TRY(batch_finish(writer->frames));
    TRY(write_each(writer, history->collections, write_collection));
    TRY(write_each(writer, history->pauses, write_pause));
    TRY(write_each(writer, history->totals, write_total));
    TRY(write_sampling(writer, &history->sampling));
    TRY(write_each(writer, history->allocations, write_allocations));
    for (size_t i = 0; i < history->warnings->len; i++)
        TRY(database_add_warning(writer->database, writer->process_id,
                                 history->warnings->pdata[i]));
    return NULL;
}

static struct error *write_counter(const struct writer *writer, const void *element)
{
    const struct counter *counter = element;
    return WRITE(writer, "INSERT INTO counters VALUES (?, ?, ?, ?, ?, ?)",
                 value_integer(writer->snapshot_id), value_text(counter->name),
                 value_measured(counter->value), value_text(counter->unit),
                 value_integer(!counter->caveat), value_text(counter->caveat));
}

static struct error *write_setting(const struct writer *writer, const void *element)
{
    const struct setting *setting = element;
    return WRITE(
        writer, "INSERT INTO settings VALUES (?, ?, ?, ?, ?, ?)",
        value_integer(writer->snapshot_id), value_text(setting->name),
        setting->fraction != 0 ? value_real(setting->fraction) : value_integer(setting->value),
        value_text(setting->unit), value_text(setting->origin), value_text(setting->set_by));
}

/* Stores a stack that is not of the history, under the next negative id. */
static struct error *write_snapshot_stack(const struct writer *writer, const GArray *frames,
                                          struct value *stack_id)
{
    int64_t lowest_id = 0;
    TRY(statement_integer(writer->database, "SELECT min(id) FROM stacks", NO_VALUES, &lowest_id));
    *stack_id = value_integer(MIN(lowest_id, 0) - 1);
    return write_frames(writer, *stack_id, frames);
}

/* A snapshot has its own copies of these stacks, since the stored history may lack them. */
static struct error *write_allocation_stacks(const struct writer *writer, const struct heap *heap)
{
    for (size_t i = 0; i < heap->allocation_stacks->len; i++) {
        struct allocation_stack *stack = heap_allocation_stack(heap, (int32_t)i + 1);
        struct value id;
        TRY(write_snapshot_stack(writer, stack->frames, &id));
        stack->id = id.integer;
    }
    return NULL;
}

static struct error *write_thread(const struct writer *writer, const void *element)
{
    const struct thread_stack *stack = element;
    struct value stack_id;
    TRY(write_snapshot_stack(writer, stack->frames, &stack_id));
    return WRITE(writer, "INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?, ?)",
                 value_integer(writer->snapshot_id), value_known(stack->thread),
                 value_measured(stack->domain), stack_id, value_text(stack->gc_phase),
                 value_text(stack->gc_cause), value_integer(stack->triggered_gc));
}

static struct error *write_fibers(const struct writer *writer, const void *element)
{
    const struct fiber_group *group = element;
    struct value stack_id;
    TRY(write_snapshot_stack(writer, group->frames, &stack_id));
    return WRITE(writer, "INSERT INTO fibers VALUES (?, ?, ?, ?)",
                 value_integer(writer->snapshot_id), stack_id, value_integer(group->count),
                 value_integer((int64_t)group->example));
}

/* A warning has a row for each part that it concerns. */
static struct error *write_warning(const struct writer *writer, const void *element)
{
    const struct warning *warning = element;
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++)
        if (warning->part & PARTS[i].part)
            TRY(WRITE(writer, "INSERT INTO omissions VALUES (?, ?, ?)",
                      value_integer(writer->snapshot_id), value_text(PARTS[i].name),
                      value_text(warning->message)));
    return NULL;
}

/* Writes only snapshot->parts. The snapshot that is cached for GDB holds more than that. */
static struct error *write_snapshot(struct writer *writer, const struct snapshot *snapshot)
{
    g_autoptr(GArray) warnings = g_array_new(false, false, sizeof(struct warning));
    for (size_t i = 0; i < snapshot->warnings->len; i++)
        if (g_array_index(snapshot->warnings, struct warning, i).part & snapshot->parts)
            g_array_append_val(warnings, g_array_index(snapshot->warnings, struct warning, i));
    TRY(WRITE(writer, "INSERT INTO snapshots VALUES (NULL, ?, ?, ?, ?, ?, NULL)",
              value_integer(writer->process_id), value_known(snapshot->taken_at),
              value_integer(warnings->len == 0), value_measured(snapshot->heap_size),
              value_measured(snapshot->resident_size)));
    writer->snapshot_id = sqlite3_last_insert_rowid(database_connection(writer->database));
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++)
        if (snapshot->parts & PARTS[i].part && (PARTS[i].part != SNAPSHOT_HEAP || snapshot->heap))
            TRY(WRITE(writer, "INSERT INTO snapshot_parts VALUES (?, ?)",
                      value_integer(writer->snapshot_id), value_text(PARTS[i].name)));
    TRY(write_each(writer, snapshot->counters, write_counter));
    TRY(write_each(writer, snapshot->settings, write_setting));
    if (snapshot->parts & SNAPSHOT_STACKS)
        TRY(write_each(writer, snapshot->stacks, write_thread));
    TRY(write_each(writer, snapshot->fibers, write_fibers));
    if (snapshot->heap && snapshot->parts & SNAPSHOT_ALLOCATIONS)
        TRY(write_allocation_stacks(writer, snapshot->heap));
    TRY(batch_finish(writer->frames));
    if (snapshot->heap)
        TRY(heap_tables_write(writer->database, writer->snapshot_id, snapshot));
    return write_each(writer, warnings, write_warning);
}

struct error *database_add_process(struct database *database, const struct process *process,
                                   int64_t *process_id)
{
    TRY(statement_run(
        database,
        "INSERT INTO main.processes (pid, parent_pid, command, runtime, runtime_version,"
        " mode) VALUES (?, ?, ?, ?, ?, ?)",
        VALUES(value_known(process->pid), value_known(process->parent_pid),
               value_text(process->command), value_text(process->runtime),
               value_text(process->runtime_version), value_text(process->mode))));
    *process_id = sqlite3_last_insert_rowid(database_connection(database));
    return NULL;
}

struct error *database_find_process(struct database *database, const struct process *process,
                                    const struct history *history, int64_t *process_id)
{
    return statement_integer(database,
                             "SELECT id FROM main.processes WHERE started_at = ?1"
                             " OR (started_at IS NULL AND pid = ?2 AND command = ?3)"
                             " OR (?2 IS NULL AND source = 'dump') ORDER BY started_at IS NULL",
                             VALUES(value_known(history ? history->started_at : 0),
                                    value_known(process->pid), value_text(process->command)),
                             process_id);
}

struct error *database_set_source(struct database *database, int64_t process_id, const char *source)
{
    return statement_run(database, "UPDATE main.processes SET source = ? WHERE id = ?",
                         VALUES(value_text(source), value_integer(process_id)));
}

struct error *database_set_command(struct database *database, int64_t process_id,
                                   const char *command)
{
    return statement_run(database, "UPDATE main.processes SET command = ? WHERE id = ?",
                         VALUES(value_text(command), value_integer(process_id)));
}

struct error *database_add_warning(struct database *database, int64_t process_id,
                                   const char *message)
{
    return statement_run(database, "INSERT OR IGNORE INTO main.warnings VALUES (?, ?)",
                         VALUES(value_integer(process_id), value_text(message)));
}

struct error *database_replace_warning(struct database *database, const char *earlier,
                                       const char *message)
{
    TRY(statement_run(database, "DELETE FROM warnings WHERE message = ?",
                      VALUES(value_text(earlier))));
    return statement_run(database,
                         "INSERT OR IGNORE INTO warnings SELECT min(id), ? FROM processes",
                         VALUES(value_text(message)));
}

struct error *database_add_history(struct database *database, int64_t process_id,
                                   const struct history *history)
{
    CLEANUP(batch) struct batch *frames = batch_create(database, "main.stack_frames");
    struct writer writer = {.database = database, .process_id = process_id, .frames = frames};
    TRY(begin(&writer));
    return end(&writer, write_history(&writer, history));
}

static struct error *write_memory_sample(const struct writer *writer, const void *element)
{
    const struct memory_sample *sample = element;
    return WRITE(writer, "REPLACE INTO main.memory_samples VALUES (?, ?, ?, ?)",
                 value_integer(writer->process_id), value_integer(sample->taken_at),
                 value_integer(sample->resident_size), value_measured(sample->cpu_ns));
}

struct error *database_add_memory_samples(struct database *database, int64_t process_id,
                                          GArray *samples)
{
    struct writer writer = {.database = database, .process_id = process_id};
    TRY(begin(&writer));
    return end(&writer, write_each(&writer, samples, write_memory_sample));
}

struct error *database_add_snapshot(struct database *database, int64_t process_id,
                                    const struct snapshot *snapshot)
{
    CLEANUP(batch) struct batch *frames = batch_create(database, "main.stack_frames");
    struct writer writer = {.database = database, .process_id = process_id, .frames = frames};
    TRY(begin(&writer));
    return end(&writer, write_snapshot(&writer, snapshot));
}
