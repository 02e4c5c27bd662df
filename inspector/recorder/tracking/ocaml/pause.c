#include "inspector/recorder/tracking/ocaml/pause.h"

#include "inspector/recorder/tracking/ocaml/collections.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

#include <errno.h>

/* Counts the rings, so that a forked child's thread can drop what refers to its parent's ring. */
static unsigned ring_generation;

static enum { UNCHECKED, MATCHES, DIFFERS } layout;

/* The runtime starts after the recorder, so this waits for the first pause. */
static void check_layout(void)
{
    layout = runtime_layout_matches(runtime_state()) ? MATCHES : DIFFERS;
    if (layout == MATCHES)
        runtime_add_script();
    else
        host_refuse("its runtime is not laid out as a stock OCaml of that version is");
}

void pause_restart(void)
{
    ring_generation++;
    layout = UNCHECKED;
    collections_restart();
}

bool pause_check_runtime(void)
{
    if (layout == DIFFERS || !runtime_state() || !(ring_is_open() || host_open_ring()))
        return false;
    if (layout == UNCHECKED)
        check_layout();
    return layout == MATCHES;
}

static bool prepare(struct ocaml_pause *thread)
{
    if (!pause_check_runtime())
        return false;
    if (thread->ring_generation != ring_generation) {
        thread->ring_generation = ring_generation;
        thread->site.thread = host_thread_id();
        thread->clock = (struct pause_clock){0};
        thread->is_new_call = false;
        thread->last_trigger = thread->call.stack = 0;
        thread->minor_request = thread->slice_request = thread->external.stack = 0;
    }
    return true;
}

bool pause_enter(struct ocaml_pause *thread, enum ring_phase expected)
{
    if (thread->depth++ > 0)
        return thread->is_recorded;
    int saved_errno = errno;
    thread->is_recorded = prepare(thread);
    errno = saved_errno;
    if (!thread->is_recorded)
        return false;
    thread->site.stack = 0;
    thread->phase = RING_OTHER;
    thread->collection_id = 0;
    thread->finished_major = false;
    host_start_clock(&thread->clock, expected);
    return true;
}

static const struct ocaml_cause *find_cause(struct gc_evidence *evidence, enum ring_phase work,
                                            bool is_remote)
{
    if (is_remote && !primitive_is_explicit(evidence->primitive))
        return &cause_remote;
    if (work == RING_MINOR) {
        runtime_minor_evidence(evidence);
        return ocaml_minor_cause(evidence);
    }
    runtime_major_evidence(evidence);
    return ocaml_major_cause(evidence);
}

/* Whether this site only runs work that was requested elsewhere, such as by a large allocation. The
 * runtime defers such work to the next safe point. */
static bool is_deferred_work(struct ocaml_pause *thread, const struct captured_stack *stack,
                             bool is_remote)
{
    bool is_deferred = stack->is_at_safe_point && stack->count &&
                       stack->frames[0] != thread->last_trigger && !runtime_young_is_at_trigger();
    thread->last_trigger = stack->count && !is_deferred ? stack->frames[0] : 0;
    return is_deferred && !is_remote;
}

static void add_modules(const struct captured_stack *stack)
{
    int saved_errno = errno;
    ocaml_host_add_modules(stack);
    errno = saved_errno;
}

uint32_t pause_add_stack(const struct captured_stack *stack, struct stack_key key)
{
    key.frames = stack->frames;
    key.frame_count = stack->count;
    key.is_cut = stack->is_cut;
    key.is_costly = stack->is_costly;
    /* A reader names a stack as soon as it is in the ring, so a plugin must be there first. */
    if (ocaml.has_dynlink)
        add_modules(stack);
    bool is_new = false;
    uint32_t record = ring_stack(&key, &is_new);
    if (is_new)
        add_modules(stack);
    return record;
}

void pause_capture_request(struct ocaml_pause *thread, enum ring_phase work)
{
    int saved_errno = errno;
    uint32_t *request = work == RING_MINOR ? &thread->minor_request : &thread->slice_request;
    if (prepare(thread) && !*request) {
        struct captured_stack stack;
        ocaml_host_capture_stack(&stack);
        *request = pause_add_stack(
            &stack, (struct stack_key){.cause = cause_external.name, .is_exact = true});
    }
    errno = saved_errno;
}

/* Returns the stack whose custom block asked for this pause, or 0. A request lapses once the
 * runtime has reset its count of external memory, whichever thread did the work. */
static uint32_t take_request(struct ocaml_pause *thread, enum ring_phase work,
                             const struct ocaml_cause *cause)
{
    if (!thread->minor_request && !thread->slice_request)
        return 0;
    struct gc_evidence now = {0};
    runtime_minor_evidence(&now);
    runtime_major_evidence(&now);
    uint32_t minor = now.minor_external_resources > 1.0 ? thread->minor_request : 0;
    uint32_t slice = now.external_resources_ran_out ? thread->slice_request : 0;
    thread->minor_request = work == RING_MINOR ? 0 : minor;
    thread->slice_request = work == RING_MINOR ? slice : 0;
    if (work != RING_MINOR)
        return slice;
    /* The runtime may empty the minor heap before the slice that was asked for. */
    if (cause == &cause_other || cause == &cause_cycle)
        return slice;
    return cause == &cause_allocation ? 0 : minor;
}

/* Returns the stack whose custom block has led to this pause, or 0. One request can lead to several
 * pauses: the runtime may collect again before the program allocates any more, and OCaml 5 follows
 * a requested slice with one more in every domain. */
static uint32_t find_requester(struct ocaml_pause *thread, enum ring_phase work, uint64_t frame,
                               const struct ocaml_cause *cause)
{
    struct external_pause last = thread->external;
    uint32_t stack = take_request(thread, work, cause);
    thread->external = (struct external_pause){.frame = frame};
    if (cause == &cause_explicit || cause == &cause_remote || cause == &cause_external)
        return 0;
    thread->external.asked_for_slice = stack && work != RING_MINOR && ocaml.version->has_domains;
    if (stack || !last.stack)
        return stack;
    bool is_at_same_allocation = last.frame == frame && last.young_bytes == runtime_young_bytes();
    bool is_follow_up_slice = last.asked_for_slice && (work != RING_MINOR || cause == &cause_cycle);
    return is_at_same_allocation || is_follow_up_slice ? last.stack : 0;
}

const struct pause_site *pause_capture_site(struct ocaml_pause *thread, enum ring_phase work,
                                            bool is_remote)
{
    if (thread->site.stack)
        return &thread->site;
    host_suspend_clock(&thread->clock);
    struct captured_stack stack;
    ocaml_host_capture_stack(&stack);
    const struct ocaml_primitive *primitive =
        ocaml_host_find_primitive(&stack, thread->is_new_call);
    thread->site.evidence = (struct gc_evidence){.primitive = primitive,
                                                 .has_domains = ocaml.version->has_domains,
                                                 .has_no_frames = stack.count == 0};
    const struct ocaml_cause *cause = find_cause(&thread->site.evidence, work, is_remote);
    thread->site.is_exact = !is_deferred_work(thread, &stack, is_remote) && cause->is_exact;
    uint64_t frame = stack.count ? stack.frames[0] : 0;
    uint32_t requester = find_requester(thread, work, frame, cause);
    thread->site.is_exact |= requester != 0;
    thread->site.stack =
        requester
            ?: pause_add_stack(&stack,
                               (struct stack_key){.cause = cause->name,
                                                  .is_exact = thread->site.is_exact,
                                                  .primitive = primitive ? primitive->name : NULL});
    thread->external.stack = cause == &cause_external ? thread->site.stack : requester;
    host_resume_clock(&thread->clock);
    return &thread->site;
}

void pause_assign(struct ocaml_pause *thread, enum ring_phase phase, uint64_t collection_id,
                  bool finished_major)
{
    if (collection_id && (finished_major || (!thread->finished_major && phase >= thread->phase)))
        thread->collection_id = collection_id;
    if (phase > thread->phase)
        thread->phase = phase;
    thread->finished_major |= finished_major;
}

void pause_begin_explicit_call(struct ocaml_pause *thread)
{
    thread->is_new_call = true;
}

/* Adds this phase to the explicit call's pause. Work that follows the call's own collection, such
 * as the next cycle's first slice, adds time but does not change the pause's collection. */
static void join(struct ocaml_pause *thread, struct ring_event *call, struct pause_times times)
{
    call->duration_ns += times.duration_ns;
    call->cpu_ns += times.cpu_ns;
    if (thread->finished_major || !call->collection_id) {
        call->collection_id = thread->collection_id;
        call->phase = (uint8_t)(thread->phase > call->phase ? thread->phase : call->phase);
    }
}

static void record_pause(struct ocaml_pause *thread)
{
    struct pause_times times = host_stop_clock(&thread->clock);
    bool is_explicit = primitive_is_explicit(thread->site.evidence.primitive);
    bool joins = is_explicit && !thread->is_new_call && thread->call.stack == thread->site.stack;
    struct ring_event single;
    struct ring_event *pause = is_explicit ? &thread->call : &single;
    if (joins)
        join(thread, pause, times);
    else
        *pause = (struct ring_event){.type = RING_PAUSE,
                                     .id = ring_next_pause_id(),
                                     .phase = (uint8_t)thread->phase,
                                     .start_ns = times.start_ns,
                                     .duration_ns = times.duration_ns,
                                     .cpu_ns = times.cpu_ns,
                                     .collection_id = thread->collection_id,
                                     .stack = thread->site.stack,
                                     .thread = thread->site.thread,
                                     .domain = (int16_t)(runtime_domain() % INT16_MAX)};
    if (!is_explicit && thread->is_new_call)
        thread->call.stack = 0;
    thread->is_new_call = false;
    if (thread->external.stack) {
        thread->external.young_bytes = runtime_young_bytes();
        /* At the end of a cycle, OCaml 4 asks for the start of the next. */
        thread->external.asked_for_slice |= thread->finished_major && !ocaml.version->has_domains;
    }
    ring_charge(pause->stack, &(struct ring_totals){.pauses = !joins,
                                                    .pause_ns = times.duration_ns,
                                                    .max_pause_ns = pause->duration_ns,
                                                    .cpu_ns = times.cpu_ns});
    ring_tick(times.start_ns + times.duration_ns, false);
    ring_write(pause);
}

void pause_leave(struct ocaml_pause *thread)
{
    if (thread->depth > 0 && --thread->depth == 0 && thread->is_recorded && thread->site.stack)
        record_pause(thread);
}
