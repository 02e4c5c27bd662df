#include "inspector/recorder/tracking/ocaml/collections.h"

#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

/* The counts recorded so far. They change only while every other domain is stopped. */
static struct gc_counts seen;

/* The major cycle in progress. Domains race to fill it in, and the flags pick the winner. */
static struct cycle {
    bool has_start, has_trigger;
    struct ring_event event;
} cycle;

/* A compaction follows a cycle, and amends its event. */
static struct ring_event last_major;

/* Ids are computed from the counters, so all domains agree on them without a lock. */
static uint64_t collection_id(uint64_t minor_count)
{
    return minor_count + seen.major + 1;
}

void collections_count_from_now(void)
{
    seen = runtime_has_counts() ? runtime_counts() : (struct gc_counts){0};
    cycle = (struct cycle){.event.id = collection_id(seen.minor)};
}

static int64_t moment_in_pause(struct ocaml_pause *thread)
{
    return pause_is_nested(thread) ? clock_ns(CLOCK_MONOTONIC) : thread->clock.start_ns;
}

static void write_collection(struct ring_event *event, int64_t heap_after)
{
    event->type = RING_COLLECTION;
    event->duration_ns = clock_ns(CLOCK_MONOTONIC) - event->start_ns;
    event->heap_after = heap_after;
    ring_write(event);
}

void collections_begin_minor(struct ocaml_pause *thread, bool is_leader, bool is_for_cycle)
{
    const struct pause_site *site = pause_capture_site(thread, RING_MINOR, !is_leader);
    if (!is_leader)
        return;
    thread->minor = (struct ring_event){.phase = RING_MINOR,
                                        .start_ns = moment_in_pause(thread),
                                        .heap_before = runtime_heap_size(),
                                        .stack = site->stack,
                                        .thread = site->thread};
    if (is_for_cycle && !primitive_is_explicit(site->evidence.primitive))
        thread->minor.stack = ring_stack_with_cause(site->stack, cause_cycle.name, site->is_exact);
}

void collections_mark_minor_uncertain(struct ocaml_pause *thread)
{
    thread->minor.stack =
        ring_stack_with_cause(thread->minor.stack, cause_other.name, cause_other.is_exact);
}

static void count_minors(uint64_t count, uint64_t recorded)
{
    if (count > seen.minor + recorded)
        ring_count_unseen(count - seen.minor - recorded);
    seen.minor = count;
}

void collections_end_minor(struct ocaml_pause *thread, bool is_leader)
{
    uint64_t count = runtime_counts().minor;
    int64_t heap_after = runtime_heap_size();
    pause_assign(thread, RING_MINOR, collection_id(count), false);
    if (!is_leader)
        return;
    count_minors(count, 1);
    thread->minor.id = collection_id(count);
    ring_charge(thread->minor.stack, &(struct ring_totals){.minor = 1});
    write_collection(&thread->minor, heap_after);
}

static bool is_first(bool *flag)
{
    return !__atomic_load_n(flag, __ATOMIC_RELAXED) &&
           !__atomic_exchange_n(flag, true, __ATOMIC_RELAXED);
}

void collections_advance_major(struct ocaml_pause *thread, bool is_remote)
{
    const struct pause_site *site = pause_capture_site(thread, RING_MAJOR, is_remote);
    pause_assign(thread, RING_MAJOR, cycle.event.id, false);
    if (is_first(&cycle.has_start)) {
        cycle.event.start_ns = moment_in_pause(thread);
        cycle.event.heap_before = runtime_heap_size();
    }
    if (!is_remote && !primitive_is_explicit(site->evidence.primitive) &&
        is_first(&cycle.has_trigger)) {
        cycle.event.stack = site->stack;
        cycle.event.thread = site->thread;
    }
}

/* A cycle that an explicit call finishes is charged to that call, whichever site began it. */
static void end_cycle(const struct pause_site *site, bool was_seen_ending, int64_t heap_after)
{
    last_major = cycle.event;
    last_major.phase = RING_MAJOR;
    if (!cycle.has_start) {
        last_major.start_ns = clock_ns(CLOCK_MONOTONIC);
        last_major.heap_before = -1;
    }
    bool is_explicit = primitive_is_explicit(site->evidence.primitive);
    if (is_explicit || !cycle.has_trigger) {
        last_major.stack = site->stack;
        last_major.thread = site->thread;
    }
    if (!is_explicit && !was_seen_ending)
        last_major.stack =
            ring_stack_with_cause(last_major.stack, cause_other.name, cause_other.is_exact);
    ring_charge(last_major.stack, &(struct ring_totals){.major = 1});
    write_collection(&last_major, heap_after);
    seen.major++;
    cycle = (struct cycle){.event.id = collection_id(seen.minor)};
}

static void record_finished(const struct pause_site *site, struct gc_counts counts, bool were_seen)
{
    int64_t heap_after = were_seen ? runtime_heap_size() : -1;
    while (seen.major < counts.major)
        end_cycle(site, were_seen, heap_after);
    uint16_t compactions = (uint16_t)(counts.compactions - seen.compactions);
    seen.compactions = counts.compactions;
    if (compactions && last_major.id) {
        last_major.compactions += compactions;
        ring_charge(last_major.stack, &(struct ring_totals){.compactions = compactions});
        write_collection(&last_major, heap_after);
    }
}

void collections_record_finished(struct ocaml_pause *thread, bool were_seen)
{
    struct gc_counts counts = runtime_counts();
    if (counts.major == seen.major && counts.compactions == seen.compactions)
        return;
    bool has_compacted = counts.compactions != seen.compactions;
    const struct pause_site *site = pause_capture_site(thread, RING_MAJOR, false);
    record_finished(site, counts, were_seen);
    if (were_seen || primitive_is_explicit(site->evidence.primitive))
        pause_assign(thread, has_compacted ? RING_COMPACTION : RING_MAJOR, last_major.id, true);
}

void collections_record_at_exit(void)
{
    struct gc_counts counts = runtime_counts();
    struct stack_key nowhere = {.cause = cause_other.name, .frames = &(uint64_t){0}};
    record_finished(&(struct pause_site){.stack = ring_stack(&nowhere, NULL)}, counts, false);
    count_minors(counts.minor, 0);
}

void collections_restart(void)
{
    cycle = (struct cycle){.event.id = cycle.event.id};
    last_major.id = 0;
}
