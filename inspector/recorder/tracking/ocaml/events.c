#include "inspector/recorder/tracking/ocaml/events.h"

#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/tracking/ocaml/collections.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

bool phase_begin(struct ocaml_pause *thread, enum ring_phase phase)
{
    /* The runtime does not count a collection of an empty heap. */
    if (phase == RING_MINOR && !runtime_young_bytes())
        return false;
    if (!pause_enter(thread, phase))
        return true;
    collections_record_finished(thread, pause_is_nested(thread));
    if (phase == RING_MINOR)
        collections_begin_minor(thread, true, pause_is_nested(thread));
    else if (phase == RING_MAJOR)
        collections_advance_major(thread, false);
    return true;
}

void phase_end(struct ocaml_pause *thread, enum ring_phase phase)
{
    if (pause_is_recorded(thread) && phase == RING_MINOR)
        collections_end_minor(thread, true);
    else if (pause_is_recorded(thread))
        collections_record_finished(thread, true);
    pause_leave(thread);
}

static void begin_cycle_end(struct ocaml_pause *thread)
{
    thread->is_ending_cycle = true;
    thread->compactions_before = runtime_counts().compactions;
    collections_advance_major(thread, thread->role == FOLLOWER);
}

/* The other domains have passed the last barrier, and none can count another collection before the
 * leader leaves. */
static void end_cycle_end(struct ocaml_pause *thread)
{
    thread->is_ending_cycle = false;
    if (thread->role == LEADER)
        collections_record_finished(thread, true);
    else if (runtime_counts().compactions != thread->compactions_before)
        pause_assign(thread, RING_COMPACTION, 0, false);
}

static void begin_work(struct ocaml_pause *thread, enum runtime_event span)
{
    if (span == EVENT_MINOR)
        collections_begin_minor(thread, thread->role == LEADER, thread->is_ending_cycle);
    else if (span == EVENT_MINOR_CLEAR)
        collections_end_minor(thread, thread->role == LEADER);
    else if (span == EVENT_CYCLE_END)
        begin_cycle_end(thread);
    else
        collections_advance_major(thread, thread->role == FOLLOWER);
}

static bool awaits_leader;

void spans_skip_until_leader(void)
{
    STORE(awaits_leader, true);
}

/* Returns false while spans are being skipped. When a leader's span begins, no other domain is in a
 * stop-the-world section, so recording can start. A span's end without its start does nothing. */
static bool synchronize(enum runtime_event span)
{
    if (span == EVENT_STW_LEADER && LOAD(awaits_leader)) {
        collections_count_from_now();
        STORE(awaits_leader, false);
    }
    return !LOAD(awaits_leader);
}

void spans_begin(struct ocaml_pause *thread, int number)
{
    enum runtime_event span = runtime_event_of(ocaml.version, number);
    if (span == EVENT_OTHER || !synchronize(span))
        return;
    if (span == EVENT_EXPLICIT) {
        pause_begin_explicit_call(thread);
    } else if (span == EVENT_STW_LEADER || span == EVENT_STW_HANDLER) {
        /* The stack is captured later, since the world also stops for reasons other than GC. */
        thread->role = span == EVENT_STW_LEADER ? LEADER : FOLLOWER;
        pause_enter(thread, RING_MINOR);
    } else if (span == EVENT_MAJOR ? pause_enter(thread, RING_MAJOR) : pause_is_recorded(thread)) {
        begin_work(thread, span);
    }
}

static bool is_pause(enum runtime_event span)
{
    return span == EVENT_STW_LEADER || span == EVENT_STW_HANDLER || span == EVENT_MAJOR;
}

void spans_end(struct ocaml_pause *thread, int number)
{
    enum runtime_event span = runtime_event_of(ocaml.version, number);
    if (span == EVENT_STW_LEADER || span == EVENT_STW_HANDLER)
        thread->role = OUTSIDE;
    if (is_pause(span))
        pause_leave(thread);
    else if (span == EVENT_CYCLE_END && pause_is_recorded(thread))
        end_cycle_end(thread);
}

bool spans_matter(int number, bool is_end)
{
    enum runtime_event span = runtime_event_of(ocaml.version, number);
    return is_end ? is_pause(span) || span == EVENT_CYCLE_END : span != EVENT_OTHER;
}
