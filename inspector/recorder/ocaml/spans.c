#include "inspector/recorder/ocaml/spans.h"

#include "inspector/recorder/atomics.h"
#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/runtime.h"

/* From ev_runtime_phase in caml/runtime_events.h. */
enum span {
    EXPLICIT_SET = 0,
    EXPLICIT_MINOR = 2,
    EXPLICIT_MAJOR = 3,
    EXPLICIT_FULL_MAJOR = 4,
    EXPLICIT_COMPACT = 5,
    MAJOR = 6,
    MINOR = 11,
    EXPLICIT_MAJOR_SLICE = 16,
    FINISH_MARKING = 22,
    CYCLE_DOMAINS = 23,
    PHASE_CHANGE = 24,
    MAJOR_SLICE = 27,
    MINOR_CLEAR = 29,
    STW_HANDLER = 34,
    STW_LEADER = 35,
    FINISH_SWEEPING = 36,
};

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
    if (span == MINOR)
        collections_begin_minor(role == LEADER, is_ending_cycle);
    else if (span == MINOR_CLEAR)
        collections_end_minor(role == LEADER);
    else if (span == CYCLE_DOMAINS)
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
static bool falls_in_step(int span)
{
    if (span == STW_LEADER && LOAD(awaits_leader)) {
        collections_count_from_now();
        STORE(awaits_leader, false);
    }
    return !LOAD(awaits_leader);
}

void spans_begin(int span)
{
    if (!falls_in_step(span))
        return;
    switch (span) {
    case EXPLICIT_SET:
    case EXPLICIT_MINOR:
    case EXPLICIT_MAJOR:
    case EXPLICIT_FULL_MAJOR:
    case EXPLICIT_COMPACT:
    case EXPLICIT_MAJOR_SLICE:
        pause_begin_explicit_call();
        break;
    case STW_LEADER:
    case STW_HANDLER:
        /* The stack is left for later: the world also stops to rebuild the table of frames. */
        role = span == STW_LEADER ? LEADER : FOLLOWER;
        pause_enter(RING_MINOR);
        break;
    case MAJOR:
    case MAJOR_SLICE:
    case FINISH_MARKING:
    case FINISH_SWEEPING:
        if (pause_enter(RING_MAJOR))
            begin_work(span);
        break;
    case MINOR:
    case MINOR_CLEAR:
    case CYCLE_DOMAINS:
    case PHASE_CHANGE:
        if (pause_is_recorded())
            begin_work(span);
        break;
    default:
        break;
    }
}

void spans_end(int span)
{
    switch (span) {
    case STW_LEADER:
    case STW_HANDLER:
        role = OUTSIDE;
        pause_leave();
        break;
    case MAJOR:
    case MAJOR_SLICE:
    case FINISH_MARKING:
    case FINISH_SWEEPING:
        pause_leave();
        break;
    case CYCLE_DOMAINS:
        if (pause_is_recorded())
            end_cycle_end();
        break;
    default:
        break;
    }
}

bool spans_matter(int span, bool is_end)
{
    static const uint64_t pauses = 1 << MAJOR | 1 << MAJOR_SLICE | 1 << FINISH_MARKING |
                                   1 << CYCLE_DOMAINS | UINT64_C(1) << FINISH_SWEEPING |
                                   UINT64_C(1) << STW_LEADER | UINT64_C(1) << STW_HANDLER;
    static const uint64_t moments = 1 << EXPLICIT_SET | 1 << EXPLICIT_MINOR | 1 << EXPLICIT_MAJOR |
                                    1 << EXPLICIT_FULL_MAJOR | 1 << EXPLICIT_COMPACT |
                                    1 << EXPLICIT_MAJOR_SLICE | 1 << MINOR | 1 << MINOR_CLEAR |
                                    1 << PHASE_CHANGE;
    return span >= 0 && span < 64 && (pauses | (is_end ? 0 : moments)) >> span & 1;
}
