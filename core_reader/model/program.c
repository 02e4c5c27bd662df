#include "core_reader/model/program.h"

#include "core_reader/base/progress.h"
#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/ring_check.h"
#include "core_reader/model/runtime.h"

#include <errno.h>
#include <sys/stat.h>

struct error *recorded_file_check(const struct recorded_file *file)
{
    struct stat status;
    if (stat(file->path, &status) != 0)
        return error_new("cannot find %s: %s.", file->path, g_strerror(errno));
    int64_t modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    if (status.st_size != file->size || modified_ns != file->modified_ns)
        return error_new("%s has changed since the program started, or the program had another "
                         "root directory.",
                         file->path);
    return NULL;
}

/* Leaves *program NULL if the target lacks that runtime. */
static struct error *open_runtime(struct target *target, const struct runtime *runtime,
                                  struct program **program)
{
    TRY(runtime->open(target, program));
    if (!*program)
        return NULL;
    const struct target_info *info = target_info(target);
    (*program)->target = target;
    (*program)->runtime = runtime;
    (*program)->process.pid = info->pid;
    (*program)->process.parent_pid = info->parent_pid;
    (*program)->process.command = intern_text(info->command);
    (*program)->process.runtime = runtime->name;
    if (runtime->unsupported_options)
        (*program)->unsupported_options = *runtime->unsupported_options;
    return NULL;
}

/* Opens the runtime of that name, or for NULL any runtime. */
static struct error *open_chosen(struct target *target, const char *name, struct program **program)
{
    const struct target_info *info = target_info(target);
    *program = NULL;
    if (name) {
        TRY(open_runtime(target, runtime_named(name), program));
        return *program ? NULL
                        : error_advise(error_new("%s has no %s runtime.", info->name, name),
                                       "Leave --runtime out to read the one that it has.");
    }
    CLEANUP(ring_reader) struct ring_reader *ring = NULL;
    error_ignore(ring_reader_find(target, &ring)); /* reading the history reports a damaged ring */
    const struct runtime *recorded = ring ? runtime_named(ring->header.runtime) : NULL;
    if (recorded)
        TRY(open_runtime(target, recorded, program));
    for (size_t i = 0; RUNTIMES[i] && !*program; i++)
        TRY(open_runtime(target, RUNTIMES[i], program));
    if (*program)
        return NULL;
    return error_advise(
        error_new("%s (%s) has no runtime that gcwhy knows.", info->name, info->executable), "%s",
        NO_RUNTIME_ADVICE);
}

struct error *program_open_as(struct target *target, const char *runtime, struct program **program)
{
    struct error *error = open_chosen(target, runtime, program);
    /* A runtime that is linked statically may be known only by its debug file. */
    if (error && target_request_debug_file(target, 0)) {
        error_destroy(error);
        error = open_chosen(target, runtime, program);
    }
    return target_add_likely_cause(target, error);
}

struct error *program_open(struct target *target, struct program **program)
{
    return program_open_as(target, NULL, program);
}

struct error *program_open_dump(struct input *input, struct program **program)
{
    *program = NULL;
    for (size_t i = 0; RUNTIMES[i] && input->size && !*program; i++) {
        if (RUNTIMES[i]->open_dump)
            TRY(RUNTIMES[i]->open_dump(input, program));
    }
    return NULL;
}

const char *program_other_runtime(const struct program *program)
{
    for (size_t i = 0; RUNTIMES[i]; i++) {
        if (RUNTIMES[i] != program->runtime &&
            target_symbol(program->target, RUNTIMES[i]->marker, &(struct symbol){0}))
            return RUNTIMES[i]->name;
    }
    return NULL;
}

void program_destroy(struct program *program)
{
    program->runtime->close(program);
}

static bool is_consistent(void *context)
{
    struct program *program = context;
    return !program->runtime->is_settled || program->runtime->is_settled(program);
}

struct error *program_capture(struct program *program)
{
    target_load_symbols(program->target); /* now, to keep the stop short */
    return target_capture(program->target, is_consistent, program);
}

static void add_target_warnings(struct target *target, struct snapshot *snapshot)
{
    g_autoptr(GPtrArray) warnings = target_warnings(target);
    while (warnings->len > 0)
        snapshot_warn_all(snapshot, g_ptr_array_steal_index(warnings, 0));
}

static struct error *check_counters(const struct snapshot *snapshot)
{
    /* Finds counters that a pointer has overwritten. Only counts of objects can grow so large. */
    enum { COUNT_BITS = 46, OBJECT_COUNT_BITS = 56 };
    for (size_t i = 0; i < snapshot->counters->len; i++) {
        const struct counter *counter = &g_array_index(snapshot->counters, struct counter, i);
        int bits = strstr(counter->name, "objects") ? OBJECT_COUNT_BITS : COUNT_BITS;
        if (!counter->unit && (uint64_t)counter->value >> bits)
            return error_new("the runtime's counters are damaged: %s is impossible.",
                             counter->name);
    }
    return NULL;
}

static struct error *check_mappings(const GArray *mappings, int64_t heap_size)
{
    uint64_t mapped_size = 0;
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (i > 0 && mapping[-1].end > mapping->start)
            return error_new("the core is damaged: some of its mappings overlap.");
        mapped_size += mapping->end - mapping->start;
    }
    if (heap_size != -1 && (uint64_t)heap_size > mapped_size)
        return error_new("the core is damaged or incomplete: the runtime counts a heap that is "
                         "larger than all of the program's memory.");
    return NULL;
}

/* Compares the runtime's count of collections with the ring's. An unreadable ring is not reported
 * here, but when the history is read. */
static struct error *check_ring(struct program *program)
{
    CLEANUP(ring_reader) struct ring_reader *ring = NULL;
    if (!succeeded(ring_reader_find(program->target, &ring)) || !ring ||
        !g_str_equal(ring->header.runtime, program->runtime->name) ||
        !succeeded(ring_reader_advance(ring)))
        return NULL;
    return ring_check(ring, program);
}

/* Warns of signs of a damaged core that are the same for every runtime. */
static void warn_of_damage(struct program *program, unsigned parts, struct snapshot *snapshot)
{
    struct target *target = program->target;
    if (!target_info(target)->is_core)
        return;
    if (parts & SNAPSHOT_COUNTERS)
        snapshot_warn(snapshot, SNAPSHOT_COUNTERS, check_ring(program));
    struct error *damage =
        check_counters(snapshot) ?: check_mappings(target_mappings(target), snapshot->heap_size);
    if (damage)
        snapshot_warn_all(snapshot, damage);
}

static struct error *read_dump(struct program *program, unsigned parts, struct snapshot **snapshot)
{
    CLEANUP(snapshot) struct snapshot *taken = snapshot_create();
    taken->parts = parts & ~(unsigned)(SNAPSHOT_COUNTERS | SNAPSHOT_STACKS);
    TRY(program->runtime->read(program, taken->parts, taken));
    *snapshot = g_steal_pointer(&taken);
    return NULL;
}

struct error *program_snapshot(struct program *program, unsigned parts, struct snapshot **snapshot)
{
    if (!program->target)
        return read_dump(program, parts, snapshot);
    CLEANUP(snapshot) struct snapshot *taken = snapshot_create();
    struct target *target = program->target;
    bool has_heap = parts & SNAPSHOT_HEAP;
    target_load_symbols(target);
    error_ignore(target_check_modules(target)); /* opens the files now, to keep the stop short */
    TRY(has_heap ? program_capture(program) : target_stop(target));
    const struct target_info *info = target_info(target);
    taken->parts = parts | (has_heap ? SNAPSHOT_COUNTERS : 0);
    taken->taken_at = info->is_running && !has_heap ? g_get_real_time() * 1000 : info->taken_at;
    struct error *error =
        target_check_threads(target) ?: program->runtime->read(program, taken->parts, taken);
    add_target_warnings(target, taken);
    warn_of_damage(program, parts, taken);
    target_resume(target);
    TRY(target_add_likely_cause(target, error));
    /* An interruption by the user may have been turned into a warning, so check again. */
    TRY(progress_report(NULL, 0, 0));
    const struct residence *residence = has_heap ? target_residence(target) : NULL;
    taken->resident_size = residence ? residence->size : -1;
    *snapshot = g_steal_pointer(&taken);
    return NULL;
}

struct error *program_show(struct program *program, struct printed_value *value)
{
    if (!program->runtime->show)
        return error_new("the values of %s cannot be printed.", program->runtime->name);
    TRY(program_capture(program));
    return program->runtime->show(program, value);
}

struct error *program_show_named(struct program *program, const char *name,
                                 struct printed_value *value)
{
    if (!program->runtime->show_named)
        return NULL;
    TRY(program_capture(program));
    return program->runtime->show_named(program, name, value);
}

static address no_start_place(G_GNUC_UNUSED struct program *program, G_GNUC_UNUSED unsigned kinds)
{
    return 0;
}

static struct error *no_totals(G_GNUC_UNUSED struct program *program,
                               G_GNUC_UNUSED address function, struct gc_totals *totals)
{
    *totals = UNKNOWN_GC_TOTALS;
    return NULL;
}

const struct debugger_ops *program_debugger_ops(const struct program *program)
{
    static const struct debugger_ops none = {.start_breakpoint = no_start_place,
                                             .read_gc_totals = no_totals};
    return program->runtime->debugger_ops ?: &none;
}

struct gc_totals program_gc_totals(struct program *program)
{
    struct gc_totals totals = UNKNOWN_GC_TOTALS;
    bool is_read = succeeded(program_debugger_ops(program)->read_gc_totals(program, 0, &totals));
    return is_read ? totals : UNKNOWN_GC_TOTALS;
}
