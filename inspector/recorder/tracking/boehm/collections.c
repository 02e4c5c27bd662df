/* A stop-the-world collection lies between the events START and END. An incremental collection
 * sends neither: it stops the world one or more times, and is complete at RECLAIM_END. */
#include "inspector/recorder/tracking/boehm/collections.h"

#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/base/clock.h"

#include <errno.h>
#include <unistd.h>

/* The collection that is under way or comes next. */
static struct ring_event current;
static bool is_full, has_warned;
static uint64_t counted; /* libgc's number of the last collection that is accounted for */
static pid_t owner;      /* the process whose ring holds the stack of `current` */

/* A late recorder may come in the middle of a collection, and waits for the next to start. */
static bool has_started, is_synchronized;

void boehm_collections_start(void)
{
    counted = boehm_host_collection_count();
    current = (struct ring_event){.id = 1, .type = RING_COLLECTION};
    is_full = has_warned = false;
    is_synchronized = !host_is_late;
    has_started = true;
}

static bool synchronize(enum gc_event event)
{
    bool marks = event == EVENT_PRE_STOP_WORLD || event == EVENT_MARK_START;
    if (!is_synchronized && has_started &&
        (event == EVENT_START || (marks && boehm_host_is_incremental()))) {
        is_synchronized = true;
        STORE(counted, boehm_host_collection_count());
    }
    return is_synchronized;
}

static void warn_once(const char *message)
{
    if (message && !has_warned) {
        ring_warn(message);
        has_warned = true;
    }
}

/* Counts as unseen the unrecorded collections up to libgc's collection of this number. */
static void count_unseen(uint64_t number)
{
    uint64_t known = LOAD(counted);
    if (number > known && REPLACE(counted, &known, number)) {
        ring_count_unseen(number - known);
        warn_once("the program took the recorder's callback out of libgc.");
    }
}

void boehm_count_unseen(void)
{
    /* Another thread may be in the middle of a collection. */
    if (is_synchronized && !LOAD(current.stack))
        count_unseen(boehm_host_collection_count());
}

/* libgc sends no event when it abandons a collection. The pause is known to be over if the program
 * has allocated since, or has left the function that started the collection. */
static bool is_in_pause(struct boehm_pause *thread)
{
    return thread->is_open && thread->total_bytes == boehm_host_bytes_allocated() &&
           (!thread->starter.function || boehm_host_stack_holds(thread->starter));
}

static void begin_pause(struct boehm_pause *thread)
{
    if (!ring_is_open())
        host_open_ring();
    if (owner != getpid())
        current.stack = 0;
    owner = getpid();
    *thread = (struct boehm_pause){.clock = thread->clock,
                                   .is_open = true,
                                   .total_bytes = boehm_host_bytes_allocated(),
                                   .stack = boehm_host_record_stack(NULL),
                                   .phase = RING_MARKING,
                                   .collection_id = current.id};
    count_unseen(boehm_host_collection_count());
    warn_once(boehm_host_option_warning());
    if (boehm_host_is_incremental())
        ring_set_flag(RING_TIMES_ARE_LOWER_BOUNDS);
    /* The clock starts last, so that the walk of the stack is no part of the pause. */
    thread->clock.always_reads_cpu = true;
    host_start_clock(&thread->clock, RING_MAJOR);
}

static void end_pause(struct boehm_pause *thread)
{
    struct pause_times times = host_stop_clock(&thread->clock);
    thread->is_open = false;
    ring_add_pause(times, (struct ring_event){.phase = (uint8_t)thread->phase,
                                              .collection_id = thread->collection_id,
                                              .stack = thread->stack,
                                              .thread = host_thread_id()});
}

/* A collection that is abandoned and restarted is charged to the site of its last start. */
static void begin_collection(struct boehm_pause *thread)
{
    current.stack = thread->stack;
    current.thread = host_thread_id();
    current.heap_before = boehm_host_bytes_in_use();
    current.start_ns =
        thread->phase == RING_MARKING ? thread->clock.start_ns : clock_ns(CLOCK_MONOTONIC);
}

static void end_collection(struct boehm_pause *thread)
{
    current.phase = is_full ? RING_MAJOR : RING_MINOR;
    current.duration_ns = clock_ns(CLOCK_MONOTONIC) - current.start_ns;
    current.heap_after = boehm_host_bytes_in_use();
    ring_charge(current.stack, &(struct ring_totals){.minor = !is_full, .major = is_full});
    ring_write(&current);
    thread->phase = current.phase;
    thread->collection_id = current.id++;
    thread->total_bytes = boehm_host_bytes_allocated();
    STORE(counted, boehm_host_collection_count());
    STORE(current.stack, 0);
    is_full = false;
}

static void begin_marking(struct boehm_pause *thread)
{
    if (!is_in_pause(thread))
        begin_pause(thread);
    if (!current.stack)
        begin_collection(thread);
    thread->has_marked = false;
}

void boehm_full_collection_starts(struct boehm_pause *thread)
{
    if (!synchronize(EVENT_MARK_START))
        return;
    int saved_errno = errno;
    current.stack = 0;
    begin_marking(thread);
    is_full = true;
    errno = saved_errno;
}

void boehm_before_event(struct boehm_pause *thread, enum gc_event event)
{
    if (!synchronize(event))
        return;
    int saved_errno = errno;
    if (event == EVENT_START) {
        begin_pause(thread);
        thread->lasts_until_end = true;
        if (boehm_host_is_incremental())
            thread->starter = boehm_host_mark_stack();
    } else if (event == EVENT_PRE_STOP_WORLD ||
               (event == EVENT_MARK_START && !is_in_pause(thread))) {
        begin_marking(thread); /* a libgc without threads has no world to stop */
    } else if (event == EVENT_MARK_END) {
        thread->has_marked = true;
    }
    errno = saved_errno;
}

void boehm_after_event(struct boehm_pause *thread, enum gc_event event)
{
    if (!is_synchronized)
        return;
    int saved_errno = errno;
    if (event == EVENT_RECLAIM_END)
        end_collection(thread);
    bool ends = event == EVENT_END || (event == EVENT_RECLAIM_END && !thread->lasts_until_end) ||
                (event == EVENT_POST_START_WORLD && !thread->has_marked);
    if (ends && thread->is_open)
        end_pause(thread);
    errno = saved_errno;
}
