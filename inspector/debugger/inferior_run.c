#include "inspector/debugger/inferior_run.h"

#include "core_reader/model/ring.h"
#include "inspector/debugger/breakpoint_recorder.h"
#include "inspector/recorder/control.h"
#include "inspector/source/debuggee.h"

struct inferior_run {
    struct breakpoint_set *breakpoints;
    struct target *target;
    struct program *program;
    uint64_t stop;
    int64_t user_stopped_ns;
    struct calls *calls;
    json_t *totals; /* by function */

    /* Pause times come from the recorder library's ring, or else from a breakpoint recorder. */
    address ring;
    struct breakpoint_recorder *recorder;
    int64_t earlier_pause_ns; /* from a breakpoint recorder that has been replaced */
    uint32_t time_flags;
};

struct inferior_run *gcwhy_run_create(breakpoint_switch *set_enabled)
{
    return g_memdup2(
        &(struct inferior_run){breakpoints_create(set_enabled), .totals = json_object()},
        sizeof(struct inferior_run));
}

void gcwhy_run_end(struct inferior_run *run)
{
    if (run->recorder)
        breakpoint_recorder_end(run->recorder);
}

void gcwhy_run_destroy(struct inferior_run *run)
{
    g_clear_pointer(&run->recorder, breakpoint_recorder_destroy);
    g_clear_pointer(&run->calls, calls_destroy);
    g_clear_pointer(&run->program, program_destroy);
    g_clear_pointer(&run->target, target_destroy);
    breakpoints_destroy(run->breakpoints);
    json_decref(run->totals);
    g_free(run);
}

struct error *run_program(const struct debugger_session *session, struct program **program)
{
    struct inferior_run *run = session->run;
    if (!run->program) {
        g_clear_pointer(&run->target, target_destroy);
        TRY(debuggee_open_target(session, (struct file_options){0}, &run->target));
        TRY(program_open(run->target, &run->program));
        run->calls = calls_create(run->program, run->breakpoints);
    } else if (run->stop != session->stop) {
        target_follow_debugger(run->target, session->inferior);
    }
    run->stop = session->stop;
    run->user_stopped_ns = session->user_stopped_ns;
    *program = run->program;
    return NULL;
}

bool run_has_recorder(struct inferior_run *run)
{
    return succeeded(target_refresh(run->target)) &&
           target_mapping_named(run->target, "/memfd:" CONTROL_NAME);
}

struct error *run_record(struct inferior_run *run)
{
    if (run_history(run))
        return NULL;
    if (run->recorder) {
        run->earlier_pause_ns += breakpoint_recorder_pause_ns(run->recorder);
        breakpoint_recorder_enable(run->recorder, false);
        g_clear_pointer(&run->recorder, breakpoint_recorder_destroy);
    }
    TRY(breakpoint_recorder_create(run->program, run->breakpoints, true, &run->recorder));
    breakpoint_recorder_enable(run->recorder, true);
    return NULL;
}

const struct history *run_history(const struct inferior_run *run)
{
    return run && run->recorder ? breakpoint_recorder_history(run->recorder) : NULL;
}

static void find_times(struct inferior_run *run)
{
    if (run->ring || run->recorder || !succeeded(target_refresh(run->target)))
        return;
    const struct mapping *ring = target_mapping_named(run->target, "/memfd:" RING_NAME);
    run->ring = ring ? ring->start : 0;
    if (!ring && !run_has_recorder(run)) /* on failure, pause times are reported as unknown */
        error_ignore(
            breakpoint_recorder_create(run->program, run->breakpoints, false, &run->recorder));
}

static int64_t pause_ns(struct inferior_run *run)
{
    if (run->recorder) {
        run->time_flags |= RING_TIMES_ARE_DISTURBED;
        return run->earlier_pause_ns + breakpoint_recorder_pause_ns(run->recorder);
    }
    struct ring_header header;
    if (!run->ring || !succeeded(target_read(run->target, run->ring, &header, sizeof header)) ||
        header.version < RING_OLDEST_VERSION || header.version > RING_VERSION)
        return -1;
    run->time_flags |= header.flags & RING_TIMES_ARE_LOWER_BOUNDS;
    return header.pause_ns;
}

/* A breakpoint recorder that only times pauses is disabled between measured calls. */
static void update_timer(struct inferior_run *run)
{
    if (run->recorder && !run_history(run))
        breakpoint_recorder_enable(run->recorder, calls_count_open(run->calls) > 0);
}

struct error *run_enter(struct inferior_run *run, const char *function, GArray *ended)
{
    find_times(run);
    struct error *error = calls_enter(run->calls, function, pause_ns(run), ended);
    update_timer(run);
    return error;
}

struct error *run_hit(struct inferior_run *run, address at, GArray *ended)
{
    struct error *error =
        run->recorder ? breakpoint_recorder_hit(run->recorder, at, run->user_stopped_ns) : NULL;
    error_keep_first(&error, calls_hit(run->calls, at, pause_ns(run), ended));
    update_timer(run);
    return error;
}

json_t *run_totals(struct inferior_run *run)
{
    return run->totals;
}

size_t run_count_open_calls(const struct inferior_run *run)
{
    return run->calls ? calls_count_open(run->calls) : 0;
}

void run_mark_disturbed(struct inferior_run *run)
{
    run->time_flags |= RING_TIMES_ARE_DISTURBED;
}

uint32_t run_time_flags(const struct inferior_run *run)
{
    return run ? run->time_flags : 0;
}
