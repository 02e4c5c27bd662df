#include "core_reader/model/ring_check.h"

#include "core_reader/model/debugger_ops.h"

#include <inttypes.h>

/* Far above any real count or time, and low enough that a sum of two cannot overflow. */
static const int64_t MAX_TOTAL = INT64_C(1) << 61;

/* The same totals, as the stack records have them and as summed from the events. */
struct sums {
    struct ring_totals of_stacks, of_events;
};

struct check {
    struct ring_reader *ring;
    GHashTable *stacks; /* a stack's offset to its struct sums */
    struct sums all;
    int64_t newest_pause; /* pauses are numbered from 1, so this is their count */
};

static bool add_amount(int64_t *sum, int64_t amount)
{
    if (amount < 0 || amount > MAX_TOTAL - *sum)
        return false;
    *sum += amount;
    return true;
}

/* Returns false if an amount is negative or impossibly large. */
static bool add_totals(struct ring_totals *sum, const struct ring_totals *amounts)
{
    sum->max_pause_ns = MAX(sum->max_pause_ns, amounts->max_pause_ns);
    return add_amount(&sum->minor, amounts->minor) && add_amount(&sum->major, amounts->major) &&
           add_amount(&sum->compactions, amounts->compactions) &&
           add_amount(&sum->pauses, amounts->pauses) &&
           add_amount(&sum->pause_ns, amounts->pause_ns);
}

static struct error *add_stack(struct check *check, uint32_t offset)
{
    struct ring_stack stack;
    TRY(ring_reader_stack(check->ring, offset, &stack));
    if (!add_totals(&check->all.of_stacks, &stack.totals) || stack.frame_count > RING_MAX_WORDS ||
        stack.allocations.samples < 0 || stack.allocations.bytes < 0)
        return error_new("the stack at offset %u has impossible values.", offset);
    struct sums sums = {.of_stacks = stack.totals};
    g_hash_table_insert(check->stacks, GUINT_TO_POINTER(offset), g_memdup2(&sums, sizeof sums));
    return NULL;
}

static struct error *add_records(struct check *check)
{
    const GArray *offsets = check->ring->records;
    for (size_t i = 0; i < offsets->len; i++) {
        uint32_t offset = g_array_index(offsets, uint32_t, i);
        struct ring_record record;
        TRY(ring_reader_copy(check->ring, offset, &record, sizeof record));
        if (record.type < RING_STACK || record.type > RING_PEAK)
            return error_new("the record at offset %u has been overwritten.", offset);
        if (record.type == RING_STACK)
            TRY(add_stack(check, offset));
    }
    return NULL;
}

static struct ring_totals totals_of(const struct ring_event *event)
{
    if (event->type == RING_PAUSE)
        return (struct ring_totals){
            .pauses = 1, .pause_ns = event->duration_ns, .max_pause_ns = event->duration_ns};
    return (struct ring_totals){.minor = event->phase == RING_MINOR,
                                .major = event->phase == RING_MAJOR,
                                .compactions = event->compactions};
}

/* From the newest event back, since a later event replaces an earlier one with the same id. */
static struct error *add_events(struct check *check)
{
    const GArray *events = check->ring->events;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = events->len; i-- > 0;) {
        const struct ring_event *event = &g_array_index(events, struct ring_event, i);
        bool is_pause = event->type == RING_PAUSE;
        if (is_pause)
            check->newest_pause = MAX(check->newest_pause, (int64_t)event->id);
        if (!event->stack || !g_hash_table_add(seen, GSIZE_TO_POINTER(event->id * 2 + is_pause)))
            continue;
        struct sums *stack = g_hash_table_lookup(check->stacks, GUINT_TO_POINTER(event->stack));
        if (!stack)
            return error_new("the stacks of some events are missing.");
        struct ring_totals amounts = totals_of(event);
        if (!add_totals(&stack->of_events, &amounts) ||
            !add_totals(&check->all.of_events, &amounts))
            return error_new("an event has an impossible duration.");
    }
    return NULL;
}

static bool is_at_least(const struct ring_totals *large, const struct ring_totals *small)
{
    return large->minor >= small->minor && large->major >= small->major &&
           large->compactions >= small->compactions && large->pauses >= small->pauses &&
           large->pause_ns >= small->pause_ns && large->max_pause_ns >= small->max_pause_ns;
}

/* The recorder adds to a stack's totals first, and the reader reads them last. So these bounds hold
 * even while the program runs. */
static struct error *check_lower_bounds(const struct check *check)
{
    GHashTableIter stacks;
    g_hash_table_iter_init(&stacks, check->stacks);
    for (struct sums *stack; g_hash_table_iter_next(&stacks, NULL, (void **)&stack);) {
        if (!is_at_least(&stack->of_stacks, &stack->of_events))
            return error_new("the totals of a stack are less than its events.");
    }
    if (check->all.of_stacks.pause_ns < check->ring->header.pause_ns)
        return error_new("the pause times of its stacks are less than their recorded sum.");
    return NULL;
}

/* A thread inside the recorder may have been stopped in the middle of writing an event. */
static int64_t count_threads_in_recorder(struct target *target)
{
    enum { DEPTH = 64 }; /* with room for a crash handler */
    const GArray *threads = target_threads(target);
    int64_t count = 0;
    for (size_t i = 0; i < threads->len; i++) {
        g_autoptr(GArray) frames =
            target_native_stack(target, &g_array_index(threads, struct thread, i), DEPTH);
        bool is_inside = false;
        for (size_t j = 0; j < frames->len && !is_inside; j++) {
            address pc = g_array_index(frames, struct native_frame, j).pc;
            is_inside = strstr(target_module_path(target, pc) ?: "", "libgcwhy-recorder");
        }
        count += is_inside;
    }
    return count;
}

static int64_t collections_in(const struct ring_totals *totals)
{
    return totals->minor + totals->major;
}

static bool has_wrapped(const struct ring_header *header)
{
    return header->event_count > header->event_capacity;
}

/* `writers` is the number of events that may be only partly recorded. */
static struct error *check_counts(const struct check *check, int64_t writers)
{
    const struct ring_header *header = &check->ring->header;
    const struct sums *all = &check->all;
    int64_t kept = (int64_t)MIN(header->event_count, header->event_capacity);
    int64_t broken = kept - check->ring->events->len;
    if (broken > writers)
        return error_new("%" PRId64 " of its %" PRId64 " events cannot be read.", broken, kept);
    if (ring_reader_has_uncounted_event(check->ring))
        return error_new("it has more events than it counts.");
    /* Once the arena is full, a pause may have no stack whose totals count it. */
    bool has_all_stacks = !(header->flags & RING_STACKS_WERE_CUT);
    if (check->newest_pause && has_all_stacks &&
        ABS(all->of_stacks.pauses - check->newest_pause) > writers)
        return error_new("its totals have %" PRId64 " pauses, and its events count %" PRId64 ".",
                         all->of_stacks.pauses, check->newest_pause);
    if (!has_wrapped(header) &&
        collections_in(&all->of_stacks) - collections_in(&all->of_events) > writers)
        return error_new("its totals have %" PRId64 " collections, and its events %" PRId64 ".",
                         collections_in(&all->of_stacks), collections_in(&all->of_events));
    return NULL;
}

/* Only for a ring that no thread is writing to. */
static struct error *check_exact_totals(const struct check *check)
{
    const struct ring_header *header = &check->ring->header;
    if (check->all.of_stacks.pause_ns != header->pause_ns)
        return error_new("the pause times of its stacks do not match their recorded sum.");
    GHashTableIter stacks;
    g_hash_table_iter_init(&stacks, check->stacks);
    for (struct sums *stack; g_hash_table_iter_next(&stacks, NULL, (void **)&stack);) {
        if (has_wrapped(header) ? stack->of_stacks.max_pause_ns > stack->of_stacks.pause_ns
                                : !is_at_least(&stack->of_events, &stack->of_stacks))
            return error_new("the totals of a stack do not match its events.");
    }
    return NULL;
}

/* Reports count only the part of a pause that lies between the header's two times. */
static struct error *check_times(const struct ring_reader *ring)
{
    enum { SLACK_NS = 1000000000 }; /* for a thread that stored latest_ns late */
    const struct ring_header *header = &ring->header;
    bool are_sound = header->start_ns > 0 && header->started_at > 0 &&
                     header->latest_ns >= header->start_ns && header->latest_ns < MAX_TOTAL;
    for (size_t i = 0; i < ring->events->len && are_sound; i++) {
        const struct ring_event *event = &g_array_index(ring->events, struct ring_event, i);
        are_sound = event->type != RING_PAUSE || (event->start_ns >= header->start_ns - SLACK_NS &&
                                                  event->start_ns <= header->latest_ns + SLACK_NS);
    }
    return are_sound ? NULL : error_new("its start and end do not match the times of its events.");
}

static struct error *check_in_core(const struct check *check, struct target *target)
{
    TRY(check_times(check->ring));
    CLEANUP(error) struct error *mismatch = check_counts(check, 0) ?: check_exact_totals(check);
    /* Unwinding every thread takes time, so it is done only to explain a mismatch. */
    int64_t writers = mismatch ? count_threads_in_recorder(target) : 0;
    return writers ? check_counts(check, writers) : g_steal_pointer(&mismatch);
}

/* The runtime may count more, since the recorder may have started late or ended early. */
static struct error *check_against_runtime(const struct check *check, struct program *program)
{
    struct gc_totals totals = program_gc_totals(program);
    int64_t recorded = collections_in(&check->all.of_stacks);
    if (totals.collections < 0 || totals.collections >= recorded)
        return NULL;
    return error_new("the recorder saw %" PRId64
                     " collections, but the runtime counts only %" PRId64
                     ", so the recorder's ring buffer or the runtime's counters are damaged.",
                     recorded, totals.collections);
}

struct error *ring_check(struct ring_reader *ring, struct program *core_program)
{
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct check check = {ring, stacks};
    struct error *error = add_records(&check) ?: add_events(&check) ?: check_lower_bounds(&check);
    if (!error && core_program)
        error = check_in_core(&check, core_program->target);
    if (error)
        return error_advise(error_context(error, "the recorder's ring buffer is damaged"),
                            "Figures from the recorded history may be wrong.");
    return core_program ? check_against_runtime(&check, core_program) : NULL;
}
