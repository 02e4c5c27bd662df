#include "core_reader/model/history.h"

#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/ring_check.h"
#include "core_reader/model/stack_names.h"

#include <time.h>

enum { MAX_WARNINGS = 8, ID_BITS = 40 };

/* A stack record of the ring, and its totals as of the previous read. */
struct recorded_stack {
    uint32_t offset;
    struct stack_total total;
    struct ring_totals reported;
    struct ring_allocations reported_allocations;
    int64_t reported_promoted_bytes;
};

struct history_reader {
    struct ring_reader *ring;
    struct program *program; /* if NULL, the reader owns the target, which has only files */
    struct target *target;
    struct target *plugins;
    pid_t pid; /* as gcwhy sees it, or 0 */
    struct recorded_file script;
    struct stack_names *names; /* created at the first stack record, when the files are known */
    GPtrArray *stacks;
    GHashTable *stack_at;          /* offset → struct recorded_stack */
    GHashTable *given_warnings;    /* a set of interned text */
    int64_t initially_lost_events; /* lost before the first read; -1 until then */
    struct ring_sample_table sample_table;
    struct snapshot *at_exit;
    struct history history;
};

static struct history_reader *create(struct ring_reader *ring, struct program *program)
{
    struct history_reader *reader = g_new0(struct history_reader, 1);
    reader->ring = ring;
    reader->program = program;
    reader->target = program ? program->target : target_create_from_files();
    reader->initially_lost_events = -1;
    reader->plugins = target_create_from_files();
    reader->stacks = g_ptr_array_new_with_free_func(g_free);
    reader->stack_at = g_hash_table_new(NULL, NULL);
    reader->given_warnings = g_hash_table_new(NULL, NULL);
    reader->history = (struct history){
        .process = {.pid = ring->header.pid,
                    .parent_pid = ring->header.parent_pid,
                    .command = intern_text(ring->header.command),
                    .runtime = intern_text(ring->header.runtime),
                    .runtime_version = intern_text(ring->header.runtime_version),
                    .mode = intern_text(ring->header.mode)},
        .started_at = ring->header.started_at,
        .stacks = g_array_new(false, false, sizeof(struct stack)),
        .collections = g_array_new(false, false, sizeof(struct collection)),
        .pauses = g_array_new(false, false, sizeof(struct pause)),
        .totals = g_array_new(false, false, sizeof(struct stack_total)),
        .allocations = g_array_new(false, false, sizeof(struct allocation_total)),
        .warnings = g_ptr_array_new(),
    };
    return reader;
}

struct error *history_reader_open(struct program *program, struct history_reader **reader)
{
    CLEANUP(ring_reader) struct ring_reader *ring = NULL;
    TRY(ring_reader_find(program->target, &ring));
    if (ring && !g_str_equal(ring->header.runtime, program->runtime->name))
        return error_advise(error_new("the recorder saw the collections of %s, and not of %s.",
                                      ring->header.runtime, program->runtime->name),
                            "Record the program with --runtime %s.", program->runtime->name);
    *reader = ring ? create(g_steal_pointer(&ring), program) : NULL;
    return NULL;
}

struct error *history_reader_open_ring(int descriptor, pid_t pid, struct program *live,
                                       struct history_reader **reader)
{
    struct ring_reader *ring;
    TRY(ring_reader_map(descriptor, &ring));
    *reader = create(ring, live);
    (*reader)->pid = pid;
    return NULL;
}

struct error *history_reader_continue_in(struct history_reader *reader, int copy)
{
    return ring_reader_continue_in(reader->ring, copy);
}

void history_reader_destroy(struct history_reader *reader)
{
    g_clear_pointer(&reader->at_exit, snapshot_destroy);
    if (reader->names)
        stack_names_destroy(reader->names);
    if (!reader->program)
        target_destroy(reader->target);
    target_destroy(reader->plugins);
    ring_reader_destroy(reader->ring);
    g_ptr_array_unref(reader->stacks);
    g_hash_table_unref(reader->stack_at);
    g_hash_table_unref(reader->given_warnings);
    g_array_unref(reader->history.stacks);
    g_array_unref(reader->history.collections);
    g_array_unref(reader->history.pauses);
    g_array_unref(reader->history.totals);
    g_array_unref(reader->history.allocations);
    g_ptr_array_unref(reader->history.warnings);
    g_free(reader);
}

/* Turns an error, which may be NULL, into a warning of the history. */
static void warn(struct history_reader *reader, struct error *error)
{
    if (!error)
        return;
    const char *message = error_to_text(error);
    if (g_hash_table_size(reader->given_warnings) < MAX_WARNINGS &&
        g_hash_table_add(reader->given_warnings, (void *)message))
        g_ptr_array_add(reader->history.warnings, (void *)message);
}

/* A program that was started in a chroot or a container lists its files by their paths in there. */
static struct recorded_file prefer_own_root(const struct history_reader *reader,
                                            struct recorded_file file)
{
    if (!reader->pid || reader->program || succeeded(recorded_file_check(&file)))
        return file;
    g_autofree char *path = g_strdup_printf("/proc/%d/root%s", reader->pid, file.path);
    struct recorded_file inside = {intern_bytes(path), file.size, file.modified_ns};
    return succeeded(recorded_file_check(&inside)) ? inside : file;
}

static struct error *add_module(struct history_reader *reader, struct recorded_file file,
                                const struct ring_file *record)
{
    g_autofree char *path = target_locate(reader->target, file.path);
    file.path = path;
    TRY(recorded_file_check(&file));
    return target_add_file(record->record.type == RING_PLUGIN ? reader->plugins : reader->target,
                           path, record->bias);
}

static struct error *read_file_record(struct history_reader *reader, uint32_t offset)
{
    struct ring_file record;
    TRY(ring_reader_copy(reader->ring, offset, &record, sizeof record));
    g_autofree char *path = ring_reader_text(reader->ring, offset + sizeof record, PATH_MAX);
    struct recorded_file file = {intern_bytes(path), record.size, record.modified_ns};
    file = prefer_own_root(reader, file);
    if (record.record.type == RING_SCRIPT)
        reader->script = file;
    else if (!reader->program || record.record.type == RING_PLUGIN)
        warn(reader, error_context(add_module(reader, file, &record), "some frames have no names"));
    else if (reader->initially_lost_events >= 0)
        error_ignore(target_refresh(reader->target)); /* the file may be newly loaded */
    return NULL;
}

static struct error *create_names(struct history_reader *reader)
{
    if (reader->names)
        return NULL;
    return stack_names_create(reader->ring, reader->target, reader->plugins,
                              &reader->history.process,
                              reader->script.path ? &reader->script : NULL, &reader->names);
}

struct error *history_reader_preload(struct history_reader *reader)
{
    error_ignore(target_check_modules(reader->target)); /* called only to open the files */
    TRY(create_names(reader));
    stack_names_preload(reader->names, &reader->history.process);
    return NULL;
}

static struct error *read_stack(struct history_reader *reader, uint32_t offset,
                                struct ring_stack *stack, GArray *words)
{
    TRY(ring_reader_stack(reader->ring, offset, stack));
    stack->cause[sizeof stack->cause - 1] = stack->primitive[sizeof stack->primitive - 1] = '\0';
    warn(reader, ring_reader_stack_words(reader->ring, offset, words));
    return create_names(reader);
}

static struct error *read_stack_record(struct history_reader *reader, uint32_t offset)
{
    struct ring_stack stack;
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    TRY(read_stack(reader, offset, &stack, words));

    struct recorded_stack *recorded_stack = g_new0(struct recorded_stack, 1);
    g_ptr_array_add(reader->stacks, recorded_stack);
    g_hash_table_insert(reader->stack_at, GUINT_TO_POINTER(offset), recorded_stack);
    recorded_stack->offset = offset;
    recorded_stack->total = (struct stack_total){
        .id = reader->stacks->len, .cause = intern_text(stack.cause), .exact = stack.is_exact};
    warn(reader, stack_names_add(reader->names, &stack, words, reader->history.stacks,
                                 &recorded_stack->total.stack_id));
    return NULL;
}

static struct error *read_warning_record(struct history_reader *reader, uint32_t offset)
{
    struct ring_warning warning;
    TRY(ring_reader_copy(reader->ring, offset, &warning, sizeof warning));
    const char *message = ring_reader_intern(reader->ring, warning.message);
    if (message)
        warn(reader, error_new("%s", message));
    return NULL;
}

/* Adds as unsigned, since a damaged ring may hold numbers that overflow. */
static int64_t wrapping_sum(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t since_start(const struct ring_header *header, int64_t moment_ns)
{
    return (int64_t)((uint64_t)moment_ns - (uint64_t)header->start_ns);
}

static int64_t since_epoch(const struct ring_header *header, int64_t moment_ns)
{
    return wrapping_sum(header->started_at, since_start(header, moment_ns));
}

static void add_figure(const struct ring_reader *ring, const struct ring_figure *figure,
                       bool is_counter, struct figures *figures)
{
    const char *name = ring_reader_intern(ring, figure->name);
    const char *unit = ring_reader_intern(ring, figure->unit);
    const char *note = ring_reader_intern(ring, figure->note);
    const char *set_by = ring_reader_intern(ring, figure->set_by);
    if (name && is_counter)
        figures_add_counter(figures, (struct counter){name, figure->value, unit, note});
    else if (name && set_by)
        figures_add_setting(
            figures, (struct setting){name, figure->value, figure->fraction, unit, note, set_by});
}

static struct error *read_figures_record(struct history_reader *reader, uint32_t offset)
{
    struct ring_figures record;
    struct ring_figure all[MAX_COUNTERS + MAX_SETTINGS];
    TRY(ring_reader_copy(reader->ring, offset, &record, sizeof record));
    size_t count = MIN((size_t)record.counter_count + record.setting_count, G_N_ELEMENTS(all));
    TRY(ring_reader_copy(reader->ring, offset + sizeof record, all, count * sizeof *all));
    struct figures figures = {record.heap_size};
    for (size_t i = 0; i < count; i++)
        add_figure(reader->ring, &all[i], i < record.counter_count, &figures);
    g_clear_pointer(&reader->at_exit, snapshot_destroy);
    reader->history.at_exit = reader->at_exit = snapshot_create();
    reader->at_exit->parts = SNAPSHOT_COUNTERS;
    reader->at_exit->taken_at = since_epoch(&reader->ring->header, record.taken_ns);
    snapshot_add_figures(reader->at_exit, &figures);
    return NULL;
}

/* Without `names_stacks`, only the offsets of the stacks are kept. */
static struct error *read_records(struct history_reader *reader, bool names_stacks)
{
    const GArray *offsets = reader->ring->records;
    for (size_t i = 0; i < offsets->len; i++) {
        uint32_t offset = g_array_index(offsets, uint32_t, i);
        struct ring_record record;
        TRY(ring_reader_copy(reader->ring, offset, &record, sizeof record));
        if (record.type == RING_STACK && !names_stacks)
            g_hash_table_insert(reader->stack_at, GUINT_TO_POINTER(offset), NULL);
        else if (record.type == RING_STACK)
            TRY(read_stack_record(reader, offset));
        else if (record.type == RING_WARNING)
            TRY(read_warning_record(reader, offset));
        else if (record.type == RING_FIGURES)
            TRY(read_figures_record(reader, offset));
        else if (record.type == RING_PEAK)
            TRY(ring_reader_copy(reader->ring, offset + offsetof(struct ring_peak, resident_size),
                                 &reader->history.peak_resident_size, sizeof(int64_t)));
        else if (record.type == RING_SAMPLE_TABLE)
            TRY(ring_reader_copy(reader->ring, offset, &reader->sample_table,
                                 sizeof reader->sample_table));
        else
            TRY(read_file_record(reader, offset));
    }
    return NULL;
}

static int64_t cpu_time(const struct history_reader *reader, int64_t recorded_ns)
{
    return reader->ring->header.flags & RING_TIMES_ARE_DISTURBED ? -1 : recorded_ns;
}

static void add_total(struct history_reader *reader, struct recorded_stack *recorded_stack,
                      struct ring_totals now)
{
    if (memcmp(&now, &recorded_stack->reported, sizeof now) == 0)
        return;
    recorded_stack->reported = now;
    struct stack_total total = recorded_stack->total;
    total.minor = now.minor;
    total.major = now.major;
    total.compactions = now.compactions;
    total.pauses = now.pauses;
    total.pause_ns = now.pause_ns;
    total.max_pause_ns = now.max_pause_ns;
    total.cpu_ns = cpu_time(reader, now.cpu_ns);
    g_array_append_val(reader->history.totals, total);
}

static struct error *read_totals(struct history_reader *reader)
{
    const struct ring_header *header = &reader->ring->header;
    for (size_t i = 0; i < reader->stacks->len; i++) {
        struct recorded_stack *recorded_stack = reader->stacks->pdata[i];
        struct ring_stack stack;
        TRY(ring_reader_stack(reader->ring, recorded_stack->offset, &stack));
        add_total(reader, recorded_stack, stack.totals);
        struct ring_allocations now = stack.allocations;
        if (!header->sampling.interval ||
            (!memcmp(&now, &recorded_stack->reported_allocations, sizeof now) &&
             stack.promoted_bytes == recorded_stack->reported_promoted_bytes))
            continue;
        recorded_stack->reported_promoted_bytes = stack.promoted_bytes;
        recorded_stack->reported_allocations = now;
        struct allocation_total total = {
            .id = recorded_stack->total.id,
            .stack_id = recorded_stack->total.stack_id,
            .samples = now.samples,
            .bytes = now.bytes,
            .live_bytes = header->flags & RING_MEASURES_LIVE_BYTES ? now.live_bytes : -1,
            .promoted_bytes =
                header->flags & RING_MEASURES_PROMOTED_BYTES ? stack.promoted_bytes : -1};
        g_array_append_val(reader->history.allocations, total);
    }
    return NULL;
}

static void add_event(struct history_reader *reader, const struct ring_event *event)
{
    static const char *const phases[RING_PHASES] = {"other",      "minor",   "major",
                                                    "compaction", "marking", "sweeping"};
    const struct ring_header *header = &reader->ring->header;
    const struct recorded_stack *recorded_stack =
        g_hash_table_lookup(reader->stack_at, GUINT_TO_POINTER(event->stack));
    if (!recorded_stack || event->phase >= G_N_ELEMENTS(phases) || event->id >> ID_BITS) {
        reader->ring->lost_events++;
        return;
    }
    int64_t start_ns = since_epoch(header, event->start_ns);
    if (event->type == RING_COLLECTION) {
        int64_t end_ns = event->duration_ns < 0 ? 0 : wrapping_sum(start_ns, event->duration_ns);
        struct collection collection = {.id = (int64_t)event->id,
                                        .kind = phases[event->phase],
                                        .cause = recorded_stack->total.cause,
                                        .reason = ring_reader_intern(reader->ring, event->reason),
                                        .compactions = event->compactions,
                                        .start_ns = start_ns,
                                        .end_ns = end_ns,
                                        .heap_before = event->heap_before,
                                        .heap_after = event->heap_after,
                                        .thread = event->thread,
                                        .stack_id = recorded_stack->total.stack_id,
                                        .exact = recorded_stack->total.exact};
        g_array_append_val(reader->history.collections, collection);
    } else {
        struct pause pause = {.id = (int64_t)event->id,
                              .collection_id = (int64_t)event->collection_id,
                              .phase = phases[event->phase],
                              .cause = recorded_stack->total.cause,
                              .start_ns = start_ns,
                              .duration_ns = event->duration_ns,
                              .cpu_ns = cpu_time(reader, event->cpu_ns),
                              .thread = event->thread,
                              .domain = event->domain,
                              .stack_id = recorded_stack->total.stack_id};
        g_array_append_val(reader->history.pauses, pause);
    }
}

/* Leaves *time_ns as it is when the clock cannot be read. */
static void read_clock(clockid_t clock, int64_t offset_ns, int64_t *time_ns)
{
    struct timespec now;
    if (clock_gettime(clock, &now) == 0)
        *time_ns = wrapping_sum(now.tv_sec * INT64_C(1000000000) + now.tv_nsec, offset_ns);
}

static const char *read_coverage(const struct ring_reader *ring)
{
    const char *coverage = ring_reader_intern(ring, ring->header.sampling.coverage);
    if (!(ring->header.flags & RING_SAMPLING_BEGAN_LATE))
        return coverage;
    g_autofree char *longer = g_strconcat("Allocations are sampled only while `record -p "
                                          "--allocations` runs. The figures cover all such runs. ",
                                          coverage, NULL);
    return intern_text(longer);
}

static struct sampling read_sampling(const struct ring_reader *ring)
{
    const struct ring_sampling *sampling = &ring->header.sampling;
    return (struct sampling){
        .interval = sampling->interval,
        .coverage = read_coverage(ring),
        .stopped_at = sampling->stopped_ns ? since_epoch(&ring->header, sampling->stopped_ns) : 0,
        .stop_reason = ring_reader_intern(ring, sampling->stop_reason),
        .untracked_samples = sampling->untracked_samples,
        .untracked_bytes = sampling->untracked_bytes};
}

/* Counts the collections that an attached recorder has missed while it waits for its hooks. A
 * runtime may install hooks only between calls of C functions, and such a call can take long. */
static int64_t count_before_hooks(struct history_reader *reader)
{
    int64_t awaited = (int64_t)reader->ring->header.awaited_collection;
    if (awaited <= 0 || !reader->program)
        return 0;
    struct gc_totals totals = program_gc_totals(reader->program);
    if (totals.collections < 0)
        return reader->history.unseen_collections;
    /* The hooks may have been installed since the ring was read. */
    if (totals.collections < awaited || !ring_reader_still_awaits(reader->ring))
        return 0;
    warn(reader, error_new("the recorder had to wait for a long call of a C function to end, and "
                           "did not see the collections in it."));
    return totals.collections - awaited + 1;
}

/* The ring's figure is from the last pause, so a process that still runs is asked for its own. */
static void read_cpu_time(struct history_reader *reader)
{
    const struct ring_header *header = &reader->ring->header;
    const struct target_info *info = target_info(reader->target);
    int64_t *cpu_ns = &reader->history.cpu_ns;
    *cpu_ns = cpu_time(reader, MAX(header->cpu_ns, *cpu_ns) ?: -1);
    pid_t pid = header->flags & RING_HAS_ENDED ? 0 : reader->pid;
    pid = info->is_running ? info->pid : pid;
    clockid_t clock;
    if (pid && header->start_cpu_ns >= 0 && clock_getcpuclockid(pid, &clock) == 0)
        read_clock(clock, -header->start_cpu_ns, cpu_ns);
}

static void read_summary(struct history_reader *reader)
{
    const struct ring_header *header = &reader->ring->header;
    struct history *history = &reader->history;
    const struct target_info *info = target_info(reader->target);
    history->recorded_ns = since_start(header, header->latest_ns);
    if ((!reader->program || info->is_running) && !(header->flags & RING_HAS_ENDED))
        read_clock(CLOCK_MONOTONIC, since_start(header, 0), &history->recorded_ns);
    read_cpu_time(reader);

    history->sampling = read_sampling(reader->ring);
    history->overwritten_events = reader->ring->lost_events;
    if (reader->initially_lost_events < 0)
        reader->initially_lost_events = history->overwritten_events;
    history->gap_events = history->overwritten_events - reader->initially_lost_events;
    history->unseen_collections = count_before_hooks(reader) ?: (int64_t)header->unseen_collections;
    history->times_are_lower_bounds = header->flags & RING_TIMES_ARE_LOWER_BOUNDS;
    history->times_are_disturbed = header->flags & RING_TIMES_ARE_DISTURBED;
    if (header->flags & RING_STACKS_WERE_CUT)
        warn(reader, error_new("the recorder ran out of room for stacks, so later ones may lack "
                               "some of their frames, or all."));
}

bool history_is_empty(const struct history *history)
{
    return !history->stacks->len && !history->collections->len && !history->pauses->len &&
           !history->totals->len && !history->allocations->len && !history->warnings->len;
}

void history_clear(struct history_reader *reader)
{
    g_array_set_size(reader->history.stacks, 0);
    g_array_set_size(reader->history.collections, 0);
    g_array_set_size(reader->history.pauses, 0);
    g_array_set_size(reader->history.totals, 0);
    g_array_set_size(reader->history.allocations, 0);
    g_ptr_array_set_size(reader->history.warnings, 0);
}

struct error *history_read(struct history_reader *reader, const struct history **history)
{
    TRY(ring_reader_advance(reader->ring));
    if (reader->initially_lost_events < 0) {
        bool is_in_core = reader->program && target_info(reader->target)->is_core;
        warn(reader, ring_check(reader->ring, is_in_core ? reader->program : NULL));
    }
    TRY(read_records(reader, true));
    TRY(read_totals(reader));
    const GArray *events = reader->ring->events;
    for (size_t i = 0; i < events->len; i++)
        add_event(reader, &g_array_index(events, struct ring_event, i));
    read_summary(reader);
    *history = &reader->history;
    return NULL;
}

/* Stacks are named at once, since their files may be replaced or unloaded later. */
struct error *history_keep_up(struct history_reader *reader, const struct history **history)
{
    if (!ring_reader_can_wait(reader->ring))
        return history_read(reader, history);
    TRY(ring_reader_advance_records(reader->ring));
    TRY(read_records(reader, true));
    read_cpu_time(reader);
    *history = &reader->history;
    return NULL;
}

struct error *history_find_sample_table(struct history_reader *reader,
                                        struct ring_sample_table *table)
{
    *table = reader->sample_table;
    if (!reader->ring->header.sampling.interval)
        return NULL;
    TRY(ring_reader_advance(reader->ring));
    TRY(read_records(reader, false));
    *table = reader->sample_table;
    return NULL;
}

struct error *history_name_stack(struct history_reader *reader, uint32_t offset, GArray **frames)
{
    if (!g_hash_table_contains(reader->stack_at, GUINT_TO_POINTER(offset)))
        return error_new("the recorder's ring lacks the stack of a sample.");
    struct ring_stack stack;
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    TRY(read_stack(reader, offset, &stack, words));
    *frames = frames_create();
    warn(reader, stack_names_fill(reader->names, &stack, words, *frames));
    return NULL;
}
