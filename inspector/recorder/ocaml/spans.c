#include "inspector/recorder/ocaml/spans.h"

#include "inspector/recorder/atomics.h"
#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/runtime.h"

/* This thread's part in the stop-the-world section that it is in. */
static THREAD_LOCAL enum { OUTSIDE, LEADER, FOLLOWER } role;
static THREAD_LOCAL bool is_ending_cycle;
static THREAD_LOCAL uint64_t compactions_before;

static void begin_cycle_end(void)
{
    is_ending_cycle = true;
    compactions_before = runtime_counts().compactions;
    collections_advance_major(role == FOLLOWER);
}

/* The other domains have passed the last barrier, and none can count another collection before the
 * leader leaves. */
static void end_cycle_end(void)
{
    is_ending_cycle = false;
    if (role == LEADER)
        collections_settle(true);
    else if (runtime_counts().compactions != compactions_before)
        pause_assign(RING_COMPACTION, 0, false);
}

static void begin_work(enum span span)
{
    if (span == SPAN_MINOR)
        collections_begin_minor(role == LEADER, is_ending_cycle);
    else if (span == SPAN_MINOR_CLEAR)
        collections_end_minor(role == LEADER);
    else if (span == SPAN_CYCLE_END)
        begin_cycle_end();
    else
        collections_advance_major(role == FOLLOWER);
}

static bool awaits_leader;

void spans_await_leader(void)
{
    STORE(awaits_leader, true);
}

/* The leader is alone here: the last section has ended, and it has not yet called the others. Ends
 * whose beginnings were passed over do nothing. */
static bool falls_in_step(enum span span)
{
    if (span == SPAN_LEADER && LOAD(awaits_leader)) {
        collections_count_from_now();
        STORE(awaits_leader, false);
    }
    return !LOAD(awaits_leader);
}

void spans_begin(int number)
{
    enum span span = span_of(ocaml.version, number);
    if (span == SPAN_OTHER || !falls_in_step(span))
        return;
    if (span == SPAN_EXPLICIT) {
        pause_begin_explicit_call();
    } else if (span == SPAN_LEADER || span == SPAN_FOLLOWER) {
        /* The stack is left for later: the world also stops to rebuild the table of frames. */
        role = span == SPAN_LEADER ? LEADER : FOLLOWER;
        pause_enter(RING_MINOR);
    } else if (span == SPAN_WORK ? pause_enter(RING_MAJOR) : pause_is_recorded()) {
        begin_work(span);
    }
}

static bool is_pause(enum span span)
{
    return span == SPAN_LEADER || span == SPAN_FOLLOWER || span == SPAN_WORK;
}

void spans_end(int number)
{
    enum span span = span_of(ocaml.version, number);
    if (span == SPAN_LEADER || span == SPAN_FOLLOWER)
        role = OUTSIDE;
    if (is_pause(span))
        pause_leave();
    else if (span == SPAN_CYCLE_END && pause_is_recorded())
        end_cycle_end();
}

bool spans_matter(int number, bool is_end)
{
    enum span span = span_of(ocaml.version, number);
    return is_end ? is_pause(span) || span == SPAN_CYCLE_END : span != SPAN_OTHER;
}
