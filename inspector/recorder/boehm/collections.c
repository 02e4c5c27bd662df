/* A collection that stops the world for all its marking lies between START and END. One that is
 * incremental has neither: it stops the world once or more, and is complete at RECLAIM_END. */
#include "inspector/recorder/boehm/collections.h"

#include "inspector/recorder/atomics.h"
#include "inspector/recorder/boehm/allocations.h"
#include "inspector/recorder/boehm/live.h"
#include "inspector/recorder/boehm/stack.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/recorder.h"

#include <errno.h>
#include <unistd.h>

static THREAD_LOCAL struct pause {
    struct pause_clock clock;
    bool is_open;
    bool lasts_until_end;      /* it began with START */
    bool has_marked;           /* all that is reachable, since the world was last stopped */
    size_t total_bytes;        /* that the program had allocated at its start */
    struct stack_mark starter; /* the frame that sent START */
    uint32_t stack;
    enum ring_phase phase;
    uint64_t collection_id;
} self;

/* The collection that is under way or comes next. */
static struct ring_event current;
static bool is_full, has_warned;
static uint64_t counted; /* libgc's number of the last collection that is accounted for */
static pid_t owner;      /* of `current`, whose stack is in that process's ring */

/* A late recorder may come in the middle of a collection, and waits for the next to start. */
static bool is_in_step;

void collections_prepare(void)
{
    counted = libgc.GC_get_gc_no();
    current = (struct ring_event){.id = 1, .type = RING_COLLECTION};
    is_full = has_warned = false;
    is_in_step = !recorder_is_late;
}

static bool falls_in_step(enum gc_event event)
{
    bool marks = event == EVENT_PRE_STOP_WORLD || event == EVENT_MARK_START;
    if (!is_in_step && recorder_is_active() &&
        (event == EVENT_START || (marks && libgc.GC_is_incremental_mode()))) {
        is_in_step = true;
        STORE(counted, libgc.GC_get_gc_no());
    }
    return is_in_step;
}

static int64_t bytes_in_use(void)
{
    return (int64_t)(libgc.GC_get_heap_size() - libgc.GC_get_free_bytes());
}

static void warn_once(const char *message)
{
    if (!has_warned)
        ring_warn(message);
    has_warned = true;
}

static void check_options(void)
{
    if (recorder_options.wants_no_gc)
        warn_once(NO_GC_WAS_UNDONE);
    if (!recorder_options.max_pause_ns || libgc.unsupported_options.max_pause)
        return;
    struct time_limit limit = libgc.GC_get_time_limit_tv();
    if (!libgc.GC_is_incremental_mode())
        warn_once("libgc could not start its incremental mode, so --max-pause did not hold.");
    else if (limit.ms != (uint64_t)recorder_options.max_pause_ns / NS_PER_MS)
        warn_once("the program set a time limit of its own, so --max-pause did not hold.");
}

/* Up to libgc's collection of that number. */
static void count_unseen(uint64_t number)
{
    uint64_t known = LOAD(counted);
    if (number > known && REPLACE(counted, &known, number)) {
        ring_count_unseen(number - known);
        warn_once("the program took the recorder's callback out of libgc.");
    }
}

void collections_count_unseen(void)
{
    /* Another thread may be in the middle of one. */
    if (is_in_step && !LOAD(current.stack))
        count_unseen(libgc.GC_get_gc_no());
}

/* libgc does not say when it gives a collection up. But then the program has allocated since, or
 * has left the function that started it. */
static bool is_in_pause(void)
{
    return self.is_open && self.total_bytes == libgc.GC_get_total_bytes() &&
           (!self.starter.function || boehm_stack_holds(self.starter));
}

static void begin_pause(void)
{
    self.clock.reads_at_each_start = true;
    pause_clock_start(&self.clock, RING_MAJOR);
    if (!ring_is_open())
        recorder_restart();
    if (owner != getpid())
        current.stack = 0;
    owner = getpid();
    self = (struct pause){.clock = self.clock,
                          .is_open = true,
                          .total_bytes = libgc.GC_get_total_bytes(),
                          .stack = boehm_stack_of_collection(),
                          .phase = RING_MARKING,
                          .collection_id = current.id};
    count_unseen(libgc.GC_get_gc_no());
    check_options();
    if (libgc.GC_is_incremental_mode())
        ring_set_flag(RING_TIMES_ARE_LOWER_BOUNDS);
}

static void end_pause(void)
{
    struct pause_times times = pause_clock_stop(&self.clock);
    self.is_open = false;
    ring_add_pause((struct ring_event){.phase = (uint8_t)self.phase,
                                       .start_ns = times.start_ns,
                                       .duration_ns = times.duration_ns,
                                       .cpu_ns = times.cpu_ns,
                                       .collection_id = self.collection_id,
                                       .stack = self.stack,
                                       .thread = self_thread_id()});
}

/* One that is given up and started anew, as a full one is, belongs to its last start. */
static void begin_collection(void)
{
    current.stack = self.stack;
    current.thread = self_thread_id();
    current.heap_before = bytes_in_use();
    current.start_ns = self.phase == RING_MARKING ? self.clock.start_ns : clock_ns(CLOCK_MONOTONIC);
}

static void end_collection(void)
{
    current.phase = is_full ? RING_MAJOR : RING_MINOR;
    current.duration_ns = clock_ns(CLOCK_MONOTONIC) - current.start_ns;
    current.heap_after = bytes_in_use();
    ring_charge(current.stack, &(struct ring_totals){.minor = !is_full, .major = is_full});
    ring_write(&current);
    self.phase = current.phase;
    self.collection_id = current.id++;
    self.total_bytes = libgc.GC_get_total_bytes();
    STORE(counted, libgc.GC_get_gc_no());
    STORE(current.stack, 0);
    is_full = false;
}

static void begin_marking(void)
{
    if (!is_in_pause())
        begin_pause();
    if (!current.stack)
        begin_collection();
    self.has_marked = false;
}

void collections_note_full(void)
{
    if (!falls_in_step(EVENT_MARK_START))
        return;
    int saved_errno = errno;
    current.stack = 0;
    begin_marking();
    is_full = true;
    errno = saved_errno;
}

void collections_before(enum gc_event event)
{
    if (!falls_in_step(event))
        return;
    int saved_errno = errno;
    if (event == EVENT_START) {
        begin_pause();
        self.lasts_until_end = true;
        if (libgc.GC_is_incremental_mode())
            self.starter = boehm_stack_mark();
    } else if (event == EVENT_PRE_STOP_WORLD || (event == EVENT_MARK_START && !is_in_pause())) {
        begin_marking(); /* a libgc without threads has no world to stop */
    } else if (event == EVENT_MARK_END) {
        self.has_marked = true;
    }
    errno = saved_errno;
}

void collections_after(enum gc_event event)
{
    if (!is_in_step)
        return;
    int saved_errno = errno;
    if (event == EVENT_RECLAIM_END) {
        live_drop_unmarked();
        boehm_allocations_check();
        end_collection();
    }
    bool ends = event == EVENT_END || (event == EVENT_RECLAIM_END && !self.lasts_until_end) ||
                (event == EVENT_POST_START_WORLD && !self.has_marked);
    if (ends && self.is_open)
        end_pause();
    errno = saved_errno;
}
