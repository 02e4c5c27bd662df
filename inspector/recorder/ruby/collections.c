#include "inspector/recorder/ruby/collections.h"

#include "core_reader/ruby/conventions.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/stack.h"

#include <errno.h>

enum { REASON_SIZE = 32 };

struct progress {
    uint64_t count, majors, compactions;
    enum gc_state state;
};

static struct progress seen; /* when a hook last ran */
static int64_t heap_at_entry;
static bool is_in_pause, has_hooks;

/* The collection in progress. Its id is GC.count, or 0 if this ring has not seen it start. */
static struct ring_event current;
static const char *current_cause = "other";

static bool has_warned_of_enabling;

/* Grows in a forked child, whose thread has another id and another CPU clock. */
static unsigned ring_generation;

static THREAD_LOCAL struct thread {
    unsigned ring_generation;
    int32_t id;
    struct pause_clock clock;
} self;

static int64_t heap_size(void)
{
    return (int64_t)api_counter(COUNTER_PAGES) * ruby.page_size;
}

/* No object that was alive at one moment is freed or moved until the collector's state changes, so
 * frames need to be named only once in all the steps of a lazy sweep. */
static void read_progress(void)
{
    struct progress now = {ruby.rb_gc_count(), api_counter(COUNTER_MAJORS),
                           api_counter(COUNTER_COMPACTIONS), api_gc_state()};
    if (now.count != seen.count || now.state != seen.state || now.compactions != seen.compactions)
        ruby_stack_forget_frames();
    seen = now;
}

/* Collections can pass with no hook: in another Ractor, or inside another tool's hook. */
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

static void enter_pause(void)
{
    if (self.ring_generation != ring_generation)
        self = (struct thread){.ring_generation = ring_generation,
                               .id = self_thread_id(),
                               .clock.reads_at_each_start = true};
    catch_up();
    if (seen.state == STATE_NONE)
        heap_at_entry = heap_size();
    pause_clock_start(&self.clock, RING_OTHER);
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

static void start_collection(const struct trace_arg *event, bool is_major, int64_t start_ns)
{
    const char *gc_by = api_gc_by() ?: "unknown";
    current_cause = ruby_cause(gc_by);
    current = (struct ring_event){.type = RING_COLLECTION,
                                  .id = seen.count,
                                  .phase = is_major ? RING_MAJOR : RING_MINOR,
                                  .reason = add_reason(gc_by, is_major ? api_major_by() : NULL),
                                  .start_ns = start_ns,
                                  .duration_ns = -1,
                                  .heap_before = heap_at_entry,
                                  .heap_after = -1,
                                  .stack = ruby_stack_record(event, current_cause),
                                  .thread = self.id};
    ring_charge(current.stack, &(struct ring_totals){.minor = !is_major, .major = is_major});
    if (recorder_options.wants_no_gc && strcmp(current_cause, "explicit") != 0 &&
        !has_warned_of_enabling) {
        has_warned_of_enabling = true;
        ring_warn(NO_GC_WAS_UNDONE);
    }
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
        current.heap_after = heap_size();
    }
    if (has_started || has_compacted || seen.state == STATE_NONE)
        ring_write(&current);
}

static enum ring_phase phase_since(const struct progress *entry)
{
    if (seen.compactions != entry->compactions)
        return RING_COMPACTION;
    if (seen.count != entry->count && seen.state == STATE_NONE)
        return current.phase; /* the whole collection at once */
    return entry->state == STATE_SWEEPING ? RING_SWEEPING : RING_MARKING;
}

static void write_pause(uint32_t stack, enum ring_phase phase, struct pause_times times)
{
    ring_add_pause((struct ring_event){.phase = (uint8_t)phase,
                                       .start_ns = times.start_ns,
                                       .duration_ns = times.duration_ns,
                                       .cpu_ns = times.cpu_ns,
                                       .collection_id = current.id,
                                       .stack = stack,
                                       .thread = self.id});
}

static void leave_pause(const struct trace_arg *event)
{
    struct pause_times times = pause_clock_stop(&self.clock);
    struct progress entry = seen;
    read_progress();
    bool has_started = seen.count != entry.count;
    if (!has_started && entry.state == STATE_NONE)
        return; /* Ruby only looked for work */
    if (has_started)
        start_collection(event, seen.majors != entry.majors, times.start_ns);
    update_collection(has_started, seen.compactions != entry.compactions,
                      times.start_ns + times.duration_ns);
    write_pause(has_started ? current.stack : ruby_stack_record(event, current_cause),
                phase_since(&entry), times);
}

static void on_collector_event(VALUE data, const struct trace_arg *event)
{
    (void)data;
    int saved_errno = errno;
    bool was_in_pause = is_in_pause;
    is_in_pause = event->event == EVENT_GC_ENTER && (ring_is_open() || recorder_restart());
    if (is_in_pause)
        enter_pause();
    else if (was_in_pause && event->event == EVENT_GC_EXIT)
        leave_pause(event);
    errno = saved_errno;
}

void ruby_collections_count_from_now(void)
{
    seen.count = ruby.rb_gc_count();
}

void ruby_collections_attach(void)
{
    ring_await_collection(0);
    has_hooks = true;
    catch_up();
    api_add_hook(on_collector_event, EVENT_GC_ENTER | EVENT_GC_EXIT);
}

void ruby_collections_detach(void)
{
    ruby.rb_remove_event_hook(on_collector_event);
}

void ruby_collections_begin(void)
{
    ring_generation++;
    current.id = 0;
    has_warned_of_enabling = false;
    if (recorder_is_late && !has_hooks)
        ring_await_collection(seen.count + 1);
}

void ruby_collections_settle(void)
{
    if (ruby.rb_gc_count() != seen.count && (ring_is_open() || recorder_restart()))
        catch_up();
}
