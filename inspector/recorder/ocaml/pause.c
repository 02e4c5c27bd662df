#include "inspector/recorder/ocaml/pause.h"

#include "inspector/recorder/announce.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/primitive.h"
#include "inspector/recorder/ocaml/runtime.h"
#include "inspector/recorder/recorder.h"

#include <errno.h>

static THREAD_LOCAL unsigned depth;

static THREAD_LOCAL struct thread {
    unsigned ring_generation;
    bool is_recorded;
    struct pause_clock clock;
    struct pause_site site;
    enum ring_phase phase;
    uint64_t collection_id;
    bool finished_major;
    bool is_new_call;
    uint64_t last_trigger;  /* the innermost frame of the last pause, unless it was a bystander */
    struct ring_event call; /* the explicit call's pause so far */
} self;

/* Grows with each ring. In a forked child, all that refers to the parent's is void. */
static unsigned ring_generation;

static enum { UNCHECKED, SOUND, UNSOUND } layout;

/* The runtime starts after the recorder, so this waits for the first pause. */
static void check_layout(void)
{
    layout = runtime_is_sound(runtime_state()) ? SOUND : UNSOUND;
    if (layout == SOUND)
        runtime_add_script();
    else
        announce_refusal("its runtime is not laid out as a stock OCaml of that version is");
}

void pause_restart(void)
{
    ring_generation++;
    layout = UNCHECKED;
    collections_restart();
}

static bool prepare(void)
{
    if (layout == UNSOUND || !runtime_state() || !(ring_is_open() || recorder_restart()))
        return false;
    if (layout == UNCHECKED)
        check_layout();
    if (self.ring_generation != ring_generation)
        self = (struct thread){.ring_generation = ring_generation, .site.thread = self_thread_id()};
    return layout == SOUND;
}

bool pause_enter(enum ring_phase expected)
{
    if (depth++ > 0)
        return self.is_recorded;
    int saved_errno = errno;
    self.is_recorded = prepare();
    errno = saved_errno;
    if (!self.is_recorded)
        return false;
    self.site.stack = 0;
    self.phase = RING_OTHER;
    self.collection_id = 0;
    self.finished_major = false;
    pause_clock_start(&self.clock, expected);
    return true;
}

bool pause_is_recorded(void)
{
    return depth > 0 && self.is_recorded;
}

bool pause_is_nested(void)
{
    return depth > 1;
}

int64_t pause_start_ns(void)
{
    return self.clock.start_ns;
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

/* Work that was asked for elsewhere, as by a large allocation, waits for the next safe point. */
static bool is_bystander(const struct captured_stack *stack, bool is_remote)
{
    bool is_deferred = stack->is_at_safe_point && stack->count &&
                       stack->frames[0] != self.last_trigger && !runtime_young_is_at_trigger();
    self.last_trigger = stack->count && !is_deferred ? stack->frames[0] : 0;
    return is_deferred && !is_remote;
}

const struct pause_site *pause_identify(enum ring_phase work, bool is_remote)
{
    if (self.site.stack)
        return &self.site;
    struct captured_stack stack;
    stack_capture(&stack);
    const struct ocaml_primitive *primitive = primitive_in_progress(&stack, self.is_new_call);
    self.site.evidence = (struct gc_evidence){.primitive = primitive,
                                              .has_domains = ocaml.version->has_domains,
                                              .has_no_frames = stack.count == 0};
    const struct ocaml_cause *cause = find_cause(&self.site.evidence, work, is_remote);
    self.site.is_exact = !is_bystander(&stack, is_remote) && cause->is_exact;
    struct stack_key key = {.cause = cause->name,
                            .is_exact = self.site.is_exact,
                            .primitive = primitive ? primitive->name : NULL,
                            .frames = stack.frames,
                            .frame_count = stack.count,
                            .is_cut = stack.is_cut};
    bool is_new;
    self.site.stack = ring_stack(&key, &is_new);
    if (is_new) {
        int saved_errno = errno;
        stack_add_modules(&stack);
        errno = saved_errno;
    }
    return &self.site;
}

void pause_assign(enum ring_phase phase, uint64_t collection_id, bool finished_major)
{
    if (collection_id && (finished_major || (!self.finished_major && phase >= self.phase)))
        self.collection_id = collection_id;
    if (phase > self.phase)
        self.phase = phase;
    self.finished_major |= finished_major;
}

void pause_begin_explicit_call(void)
{
    self.is_new_call = true;
}

/* Adds this stretch to the explicit call's pause. What trails the call, such as the first slice of
 * the next cycle, adds time but does not change what the pause belongs to. */
static void join(struct ring_event *call, struct pause_times times)
{
    call->duration_ns += times.duration_ns;
    call->cpu_ns += times.cpu_ns;
    if (self.finished_major || !call->collection_id) {
        call->collection_id = self.collection_id;
        call->phase = (uint8_t)(self.phase > call->phase ? self.phase : call->phase);
    }
}

static void record_pause(void)
{
    struct pause_times times = pause_clock_stop(&self.clock);
    bool is_explicit = primitive_is_explicit(self.site.evidence.primitive);
    bool joins = is_explicit && !self.is_new_call && self.call.stack == self.site.stack;
    struct ring_event single;
    struct ring_event *pause = is_explicit ? &self.call : &single;
    if (joins)
        join(pause, times);
    else
        *pause = (struct ring_event){.type = RING_PAUSE,
                                     .id = ring_next_pause_id(),
                                     .phase = (uint8_t)self.phase,
                                     .start_ns = times.start_ns,
                                     .duration_ns = times.duration_ns,
                                     .cpu_ns = times.cpu_ns,
                                     .collection_id = self.collection_id,
                                     .stack = self.site.stack,
                                     .thread = self.site.thread,
                                     .domain = (int16_t)(runtime_domain() % INT16_MAX)};
    if (!is_explicit && self.is_new_call)
        self.call.stack = 0;
    self.is_new_call = false;
    ring_charge(pause->stack, &(struct ring_totals){.pauses = !joins,
                                                    .pause_ns = times.duration_ns,
                                                    .max_pause_ns = pause->duration_ns,
                                                    .cpu_ns = times.cpu_ns});
    ring_tick(times.start_ns + times.duration_ns, false);
    ring_write(pause);
}

void pause_leave(void)
{
    if (depth > 0 && --depth == 0 && self.is_recorded && self.site.stack)
        record_pause();
}
