#include "inspector/recorder/tracking/ruby/collections.h"

#include "core_reader/ruby/conventions.h"

enum { REASON_SIZE = 32 };

static struct ruby_progress seen; /* at the last event */
static int64_t heap_at_entry;
static bool has_hooks;

/* The collection in progress. Its id is GC.count, or 0 if this ring has not seen it start. */
static struct ring_event current;
static const char *current_cause = "other";

/* Counts the rings. A forked child's thread has a new id and a new CPU clock. */
static unsigned ring_generation;

/* Ruby frees or moves no live object until the collector's state changes. So cached frames stay
 * valid through all the steps of a lazy sweep. */
static void read_progress(void)
{
    struct ruby_progress now = ruby_host_progress();
    if (now.count != seen.count || now.state != seen.state || now.compactions != seen.compactions)
        ruby_host_forget_frames();
    seen = now;
}

/* A collection sends no event if it runs in another Ractor, or inside another tool's hook. */
static void catch_up(void)
{
    uint64_t count = seen.count;
    read_progress();
    if (seen.count == count)
        return;
    ring_count_unseen(seen.count - count);
    current.id = 0;
    current_cause = "other";
}

void ruby_enter_pause(struct ruby_pause *thread)
{
    if (thread->ring_generation != ring_generation)
        *thread = (struct ruby_pause){.ring_generation = ring_generation,
                                      .id = host_thread_id(),
                                      .clock.always_reads_cpu = true};
    catch_up();
    if (seen.state == STATE_NONE)
        heap_at_entry = ruby_host_heap_size();
    host_start_clock(&thread->clock, RING_OTHER);
}

/* "newobj", or with the reason for a major collection "newobj/oldgen". */
static ring_text add_reason(const char *gc_by, const char *major_by)
{
    char reason[REASON_SIZE];
    char *end = stpcpy(reason, gc_by);
    if (major_by)
        stpcpy(stpcpy(end, "/"), major_by);
    return ring_add_text(reason);
}

static void start_collection(const struct ruby_pause *thread, const void *context, bool is_major,
                             int64_t start_ns)
{
    const char *gc_by = ruby_host_gc_by() ?: "unknown";
    current_cause = ruby_cause(gc_by);
    current =
        (struct ring_event){.type = RING_COLLECTION,
                            .id = seen.count,
                            .phase = is_major ? RING_MAJOR : RING_MINOR,
                            .reason = add_reason(gc_by, is_major ? ruby_host_major_by() : NULL),
                            .start_ns = start_ns,
                            .duration_ns = -1,
                            .heap_before = heap_at_entry,
                            .heap_after = -1,
                            .stack = ruby_host_record_stack(context, current_cause),
                            .thread = thread->id};
    ring_charge(current.stack, &(struct ring_totals){.minor = !is_major, .major = is_major});
}

/* A collection is written when it starts, since its sweep may never end, and again at its end. */
static void update_collection(bool has_started, bool has_compacted, int64_t now_ns)
{
    if (!current.id)
        return;
    if (has_compacted) {
        current.compactions++;
        ring_charge(current.stack, &(struct ring_totals){.compactions = 1});
    }
    if (seen.state == STATE_NONE) {
        current.duration_ns = now_ns - current.start_ns;
        current.heap_after = ruby_host_heap_size();
    }
    if (has_started || has_compacted || seen.state == STATE_NONE)
        ring_write(&current);
}

static enum ring_phase phase_since(const struct ruby_progress *entry)
{
    if (seen.compactions != entry->compactions)
        return RING_COMPACTION;
    if (seen.count != entry->count && seen.state == STATE_NONE)
        return current.phase; /* the whole collection at once */
    return entry->state == STATE_SWEEPING ? RING_SWEEPING : RING_MARKING;
}

const char *ruby_leave_pause(struct ruby_pause *thread, const void *context)
{
    struct pause_times times = host_stop_clock(&thread->clock);
    struct ruby_progress entry = seen;
    read_progress();
    bool has_started = seen.count != entry.count;
    if (!has_started && entry.state == STATE_NONE)
        return NULL; /* Ruby only looked for work */
    if (has_started)
        start_collection(thread, context, seen.majors != entry.majors, times.start_ns);
    update_collection(has_started, seen.compactions != entry.compactions,
                      times.start_ns + times.duration_ns);
    uint32_t stack = has_started ? current.stack : ruby_host_record_stack(context, current_cause);
    ring_add_pause(times, (struct ring_event){.phase = (uint8_t)phase_since(&entry),
                                              .collection_id = current.id,
                                              .stack = stack,
                                              .thread = thread->id});
    return has_started ? current_cause : NULL;
}

void ruby_collections_count_from(uint64_t count)
{
    seen.count = count;
}

void ruby_collections_attach(void)
{
    ring_mark_unseen_from(0);
    has_hooks = true;
    catch_up();
}

void ruby_collections_begin(void)
{
    ring_generation++;
    current.id = 0;
    if (host_is_late && !has_hooks)
        ring_mark_unseen_from(seen.count + 1);
}

void ruby_collections_catch_up(uint64_t count)
{
    if (count != seen.count && (ring_is_open() || host_open_ring()))
        catch_up();
}
