#include "inspector/debugger/tracker.h"

#include "core_reader/model/ring.h"
#include "inspector/debugger/breakpoint_recorder.h"
#include "inspector/source/debuggee.h"
#include "inspector/recorder/control.h"

struct tracker {
    struct traps *traps;
    struct target *target;
    struct program *program;
    uint64_t stop;
    int64_t held_ns;
    struct calls *calls;
    json_t *totals; /* by function */

    /* Times come from the recorder's ring, or else from a follower. */
    address ring;
    struct follower *follower;
    int64_t earlier_pause_ns; /* of a follower that was replaced */
    uint32_t time_flags;
};

struct tracker *gcwhy_tracker_create(trap_switch *turn)
{
    return g_memdup2(&(struct tracker){traps_create(turn), .totals = json_object()},
                     sizeof(struct tracker));
}

void gcwhy_tracker_retire(struct tracker *tracker)
{
    if (tracker->follower)
        follower_retire(tracker->follower);
}

void gcwhy_tracker_destroy(struct tracker *tracker)
{
    g_clear_pointer(&tracker->follower, follower_destroy);
    g_clear_pointer(&tracker->calls, calls_destroy);
    g_clear_pointer(&tracker->program, program_destroy);
    g_clear_pointer(&tracker->target, target_destroy);
    traps_destroy(tracker->traps);
    json_decref(tracker->totals);
    g_free(tracker);
}

struct error *tracker_program(const struct debugger_session *session, struct program **program)
{
    struct tracker *tracker = session->tracker;
    if (!tracker->program) {
        g_clear_pointer(&tracker->target, target_destroy);
        TRY(debuggee_open_target(session, (struct file_options){0}, &tracker->target));
        TRY(program_open(tracker->target, &tracker->program));
        tracker->calls = calls_create(tracker->program, tracker->traps);
    } else if (tracker->stop != session->stop) {
        target_follow_debugger(tracker->target, session->inferior);
    }
    tracker->stop = session->stop;
    tracker->held_ns = session->held_ns;
    *program = tracker->program;
    return NULL;
}

bool tracker_finds_recorder(struct tracker *tracker)
{
    return succeeded(target_refresh(tracker->target)) &&
           target_mapping_named(tracker->target, "/memfd:" CONTROL_NAME);
}

struct error *tracker_record(struct tracker *tracker)
{
    if (tracker_history(tracker))
        return NULL;
    if (tracker->follower) {
        tracker->earlier_pause_ns += follower_pause_ns(tracker->follower);
        follower_turn(tracker->follower, false);
        g_clear_pointer(&tracker->follower, follower_destroy);
    }
    TRY(follower_create(tracker->program, tracker->traps, true, &tracker->follower));
    follower_turn(tracker->follower, true);
    return NULL;
}

const struct history *tracker_history(const struct tracker *tracker)
{
    return tracker && tracker->follower ? follower_history(tracker->follower) : NULL;
}

static void find_times(struct tracker *tracker)
{
    if (tracker->ring || tracker->follower || !succeeded(target_refresh(tracker->target)))
        return;
    const struct mapping *ring = target_mapping_named(tracker->target, "/memfd:" RING_NAME);
    tracker->ring = ring ? ring->start : 0;
    if (!ring && !tracker_finds_recorder(tracker))
        succeeded(follower_create(tracker->program, tracker->traps, false, &tracker->follower));
}

static int64_t pause_ns(struct tracker *tracker)
{
    if (tracker->follower) {
        tracker->time_flags |= RING_TIMES_ARE_DISTURBED;
        return tracker->earlier_pause_ns + follower_pause_ns(tracker->follower);
    }
    struct ring_header header;
    if (!tracker->ring ||
        !succeeded(target_read(tracker->target, tracker->ring, &header, sizeof header)) ||
        header.version < RING_OLDEST_VERSION || header.version > RING_VERSION)
        return -1;
    tracker->time_flags |= header.flags & RING_TIMES_ARE_LOWER_BOUNDS;
    return header.pause_ns;
}

/* A follower that only times costs nothing between the calls. */
static void turn_timer(struct tracker *tracker)
{
    if (tracker->follower && !tracker_history(tracker))
        follower_turn(tracker->follower, calls_count_open(tracker->calls) > 0);
}

struct error *tracker_enter(struct tracker *tracker, const char *function, GArray *ended)
{
    find_times(tracker);
    struct error *error = calls_enter(tracker->calls, function, pause_ns(tracker), ended);
    turn_timer(tracker);
    return error;
}

struct error *tracker_hit(struct tracker *tracker, address at, GArray *ended)
{
    struct error *error =
        tracker->follower ? follower_hit(tracker->follower, at, tracker->held_ns) : NULL;
    error_keep_first(&error, calls_hit(tracker->calls, at, pause_ns(tracker), ended));
    turn_timer(tracker);
    return error;
}

json_t *tracker_totals(struct tracker *tracker)
{
    return tracker->totals;
}

size_t tracker_count_open_calls(const struct tracker *tracker)
{
    return tracker->calls ? calls_count_open(tracker->calls) : 0;
}

void tracker_note_disturbance(struct tracker *tracker)
{
    tracker->time_flags |= RING_TIMES_ARE_DISTURBED;
}

uint32_t tracker_time_flags(const struct tracker *tracker)
{
    return tracker ? tracker->time_flags : 0;
}
