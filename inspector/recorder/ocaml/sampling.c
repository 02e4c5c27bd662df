/* An allocation in the minor heap calls Memprof when it passes an address, the trigger. While
 * Memprof leaves the trigger unused, the recorder sets it. Every other call is passed on. */
#include "inspector/recorder/ocaml/sampling.h"

#include "inspector/recorder/arch/redirect.h"
#include "inspector/recorder/lease.h"
#include "inspector/recorder/ocaml/sampled_blocks.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/sampler.h"
#include "inspector/recorder/tracking/ocaml/pause.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

#include <errno.h>

#define COVERAGE                                                                                   \
    "The bytes include headers, and the external memory that custom blocks such as Bigarrays "     \
    "declare. Live bytes are those in the major heap that no collection has found dead yet."
#define MEMPROF_STARTED "the program started Gc.Memprof, which needs the same calls of the runtime"

static bool is_started;
static const char *stop_reason;

static int64_t mean_interval(void)
{
    return LOAD(recorder_options.sampling_interval);
}

static bool is_sampling(void)
{
    return !LOAD(stop_reason) && !lease_has_ended();
}

/* Returns false if the stack cannot be recorded. Changes errno. */
static bool capture(struct captured_stack *stack)
{
    static bool has_run_ocaml;
    if (!ring_is_open() && !host_open_ring())
        return false;
    ocaml_host_capture_stack(stack);
    /* What the runtime allocates while it starts is left out: no bytecode file is known yet. */
    if (stack->count && !LOAD(has_run_ocaml))
        STORE(has_run_ocaml, true);
    return LOAD(has_run_ocaml) && pause_check_runtime();
}

static struct sample charge(uint32_t stack, int64_t bytes)
{
    ring_charge_allocations(stack, &(struct ring_allocations){.samples = 1, .bytes = bytes});
    return (struct sample){stack, .bytes = bytes};
}

/* The running thread's stack, or 0. `nth` chooses among the allocations that ocamlopt combined. */
static uint32_t record_stack(unsigned nth)
{
    int saved_errno = errno;
    struct captured_stack stack;
    uint32_t record = 0;
    if (lease_allows_sample() && capture(&stack)) {
        if (stack.count && ocaml_frame_kind(stack.frames[0]) == OCAML_FRAME_DESCRIPTOR)
            stack.frames[0] = ocaml_frame_at_allocation(stack.frames[0], nth);
        record = pause_add_stack(&stack, (struct stack_key){.cause = "", .is_exact = true});
    }
    errno = saved_errno;
    return record;
}

static void add_sample(uint32_t stack, uintptr_t block, int64_t bytes, bool is_external)
{
    if (stack)
        sampled_blocks_add(runtime_state(), block, charge(stack, bytes), is_external);
}

/* For memory that does not pass the trigger. */
static void consider_block(uintptr_t block, uint64_t size, bool is_external)
{
    int64_t bytes = is_sampling() ? sampler_weigh((int64_t)size, mean_interval()) : 0;
    if (bytes > 0)
        add_sample(record_stack(0), block, bytes, is_external);
}

/* Memprof's triggers are aligned, and the recorder's are one byte lower. That tells who set a
 * trigger. It also spares the polls of a loop, which fire when the heap's pointer equals it. */
static bool is_ours(uintptr_t trigger)
{
    return trigger % WORD != 0;
}

/* Call when Memprof has just set the trigger, and before the runtime derives its limit from it. */
static void take_trigger(const char *state, uintptr_t *trigger)
{
    if (!is_sampling() || !runtime_layout_matches(state))
        return;
    uintptr_t start = host_read_word(state, ocaml.version->state.young_start);
    uintptr_t next = host_read_word(state, ocaml.version->state.young_ptr);
    if (*trigger != start) {
        sampling_stop(MEMPROF_STARTED);
        return;
    }
    uint64_t skipped = sampler_skip(WORD, mean_interval());
    if (skipped < (next - start) / WORD)
        *trigger = next - skipped * WORD - 1;
}

/* Samples the allocation that has passed the trigger. The heap is not valid until the program has
 * filled in the blocks. ocamlopt may have combined `count` blocks, whose `lengths` are each one
 * less than the number of fields, and are listed from the lowest block, which the code has last. */
static void sample_young(uintptr_t trigger, uint64_t fields, int count, const uint8_t *lengths)
{
    uintptr_t base = host_read_word(runtime_state(), ocaml.version->state.young_ptr);
    int64_t sampled_word = (int64_t)(trigger - base) / WORD; /* counted from `base` */
    int64_t header = (int64_t)fields + 1;
    int64_t interval = mean_interval();
    for (int nth = 0; nth < count && is_sampling(); nth++) {
        header -= lengths ? lengths[count - 1 - nth] + 2 : (int64_t)fields + 1;
        int64_t bytes = 0;
        for (; sampled_word >= header; sampled_word -= 1 + (int64_t)sampler_skip(WORD, interval))
            bytes += interval > WORD ? interval : WORD;
        if (bytes)
            add_sample(record_stack((unsigned)nth), base + (uintptr_t)(header + 1) * WORD, bytes,
                       false);
    }
}

static void (*real_track_young)(uint64_t fields, int from_ocaml, int count, const uint8_t *lengths);

/* The wrappers for OCaml 4. */

static struct {
    uintptr_t *trigger;
    void (*update_limit)(void), (*renew_trigger)(void);
    void (*track_major)(uintptr_t block);
    void (*track_custom)(uintptr_t block, uint64_t bytes);
    void (*track_unmarshalled)(uintptr_t start, uintptr_t end);
    void (*after_minor)(void), (*after_marking)(void), (*invert_tracked)(void);
    void (*invert_root)(uint64_t block, uint64_t *root);
} memprof4;

static void take_trigger4(void)
{
    take_trigger(runtime_state(), memprof4.trigger);
    memprof4.update_limit();
}

static void renew_trigger4(void)
{
    memprof4.renew_trigger();
    take_trigger4();
}

static void start_memprof4(void)
{
    sampling_stop(MEMPROF_STARTED);
    memprof4.renew_trigger();
}

static void start_memprof_after_renewal4(void)
{
    sampling_stop(MEMPROF_STARTED);
    memprof4.update_limit();
}

static void track_young4(uint64_t fields, int from_ocaml, int count, const uint8_t *lengths)
{
    if (is_ours(*memprof4.trigger)) {
        sample_young(*memprof4.trigger, fields, count, lengths);
        renew_trigger4();
    } else {
        real_track_young(fields, from_ocaml, count, lengths);
    }
}

static void track_major4(uintptr_t block)
{
    memprof4.track_major(block);
    consider_block(block, block_words(block) * WORD, false);
}

static void track_custom4(uintptr_t block, uint64_t bytes)
{
    memprof4.track_custom(block, bytes);
    consider_block(block, bytes, true);
}

static void track_unmarshalled4(uintptr_t start, uintptr_t end)
{
    memprof4.track_unmarshalled(start, end);
    uint32_t stack = 0;
    for (uintptr_t block = start + WORD, size; block < end && is_sampling(); block += size) {
        size = block_words(block) * WORD;
        int64_t bytes = sampler_weigh((int64_t)size, mean_interval());
        if (bytes) {
            stack = stack ?: record_stack(0);
            add_sample(stack, block, bytes, false);
        }
    }
}

static void after_minor4(void)
{
    memprof4.after_minor();
    sampled_blocks_follow_young(runtime_state());
}

static void after_marking4(void)
{
    enum { WHITE = 0 };
    memprof4.after_marking();
    sampled_blocks_drop_dead(WHITE);
}

/* The compactor links an inverted root into a list, and later writes the new address to it. */
static void invert_sample(uint64_t *block)
{
    memprof4.invert_root(*block, block);
}

static void invert_tracked4(void)
{
    memprof4.invert_tracked();
    samples_visit_addresses(invert_sample);
}

/* The wrappers for OCaml 5. */

typedef void root_action(void *data, uint64_t block, uint64_t *root);

static struct {
    const struct {
        uint64_t marked, unmarked, garbage;
    } * colours;
    void (*reset_limit)(const char *state), (*set_trigger)(const char *state);
    void (*sample_block)(uintptr_t block, size_t fields, size_t words, int source);
    void (*after_minor)(const char *state), (*after_marking)(const char *state);
    void (*scan_roots)(root_action *action, int flags, void *data, const char *state, bool weak);
} memprof5;

static uintptr_t *trigger_of(const char *state)
{
    return (uintptr_t *)(state + ocaml.version->state.memprof_trigger);
}

static void set_trigger5(const char *state)
{
    memprof5.set_trigger(state);
    take_trigger(state, trigger_of(state));
}

static void start_memprof5(const char *state)
{
    sampling_stop(MEMPROF_STARTED);
    memprof5.set_trigger(state);
}

static void track_young5(uint64_t fields, int from_ocaml, int count, const uint8_t *lengths)
{
    const char *state = runtime_state();
    if (is_ours(*trigger_of(state))) {
        sample_young(*trigger_of(state), fields, count, lengths);
        set_trigger5(state);
        memprof5.reset_limit(state);
    } else {
        real_track_young(fields, from_ocaml, count, lengths);
    }
}

static void sample_block5(uintptr_t block, size_t fields, size_t words, int source)
{
    enum { SOURCE_CUSTOM = 2, SOURCE_MAPPED_FILE = 3 };
    memprof5.sample_block(block, fields, words, source);
    if (source != SOURCE_MAPPED_FILE) /* reported since 5.4, but not an allocation */
        consider_block(block, words * WORD, source == SOURCE_CUSTOM);
}

/* This wraps a call for Gc.finalise_last. Memprof's own call comes too early: another domain may
 * still be promoting this domain's blocks. */
static void after_minor5(const char *state)
{
    memprof5.after_minor(state);
    sampled_blocks_follow_young(state);
}

/* Every domain makes the next two calls while the world is stopped. The first does the work. */
static bool claim(uint64_t *claimed, uint64_t count)
{
    return __atomic_exchange_n(claimed, count + 1, __ATOMIC_ACQ_REL) != count + 1;
}

static void after_marking5(const char *state)
{
    static uint64_t claimed;
    memprof5.after_marking(state);
    if (claim(&claimed, runtime_counts().major))
        sampled_blocks_drop_dead(memprof5.colours->unmarked);
}

static struct {
    uint64_t claimed;
    root_action *update;
    void *data;
} compaction;

static void update_sample(uint64_t *block)
{
    compaction.update(compaction.data, *block, block);
}

static void scan_compacted5(root_action *update, int flags, void *data, const char *state,
                            bool weak)
{
    memprof5.scan_roots(update, flags, data, state, weak);
    if (!claim(&compaction.claimed, runtime_counts().compactions))
        return;
    compaction.update = update;
    compaction.data = data;
    samples_visit_addresses(update_sample);
}

/* Within memprof.c, clang inlines the renewal of the trigger. What remains of it to redirect is
 * its last step, the call that updates the minor heap's limit. */
static bool plan4(bool is_renewal_inlined)
{
    bool found = true;
    memprof4.trigger = runtime_symbol("caml_memprof_young_trigger", &found);
    memprof4.update_limit = runtime_symbol("caml_update_young_limit", &found);
    memprof4.invert_root = runtime_symbol("caml_invert_root", &found);
    memprof4.renew_trigger = runtime_symbol("caml_memprof_renew_minor_sample", &found);
    real_track_young = runtime_symbol("caml_memprof_track_young", &found);
    memprof4.track_major = runtime_symbol("caml_memprof_track_alloc_shr", &found);
    memprof4.track_custom = runtime_symbol("caml_memprof_track_custom", &found);
    memprof4.track_unmarshalled = runtime_symbol("caml_memprof_track_interned", &found);
    memprof4.after_minor = runtime_symbol("caml_memprof_minor_update", &found);
    memprof4.after_marking = runtime_symbol("caml_memprof_update_clean_phase", &found);
    memprof4.invert_tracked = runtime_symbol("caml_memprof_invert_tracked", &found);
    const struct redirection redirections[] = {
        {memprof4.renew_trigger, renew_trigger4},
        {is_renewal_inlined ? memprof4.update_limit : memprof4.renew_trigger,
         is_renewal_inlined ? start_memprof_after_renewal4 : start_memprof4,
         runtime_symbol("caml_memprof_start", &found), .is_required = true, .is_repeated = true},
        {memprof4.update_limit, take_trigger4, runtime_symbol("caml_memprof_set_suspended", &found),
         .is_repeated = true},
        {real_track_young, track_young4},
        {memprof4.track_major, track_major4},
        {memprof4.track_custom, track_custom4},
        {memprof4.track_unmarshalled, track_unmarshalled4},
        {memprof4.after_minor, after_minor4},
        {memprof4.after_marking, after_marking4},
        {memprof4.invert_tracked, invert_tracked4},
    };
    return found && redirect_plan(FOR_SAMPLING, redirections,
                                  sizeof redirections / sizeof *redirections, NO_CODE);
}

static bool plan5(void)
{
    bool found = true;
    memprof5.colours = runtime_symbol("caml_global_heap_state", &found);
    memprof5.reset_limit = runtime_symbol("caml_reset_young_limit", &found);
    memprof5.set_trigger = runtime_symbol("caml_memprof_set_trigger", &found);
    real_track_young = runtime_symbol("caml_memprof_sample_young", &found);
    memprof5.sample_block = runtime_symbol("caml_memprof_sample_block", &found);
    memprof5.after_minor = runtime_symbol("caml_final_update_last_minor", &found);
    memprof5.after_marking = runtime_symbol("caml_memprof_after_major_gc", &found);
    memprof5.scan_roots = runtime_symbol("caml_memprof_scan_roots", &found);
    const struct redirection redirections[] = {
        {memprof5.set_trigger, set_trigger5},
        {memprof5.set_trigger, start_memprof5, runtime_symbol("caml_memprof_start", &found),
         .is_required = true},
        {real_track_young, track_young5},
        {memprof5.sample_block, sample_block5},
        {memprof5.after_minor, after_minor5},
        {memprof5.after_marking, after_marking5},
        {memprof5.scan_roots, scan_compacted5, runtime_symbol("caml_compact_heap", &found),
         .is_required = true},
    };
    return found && redirect_plan(FOR_SAMPLING, redirections,
                                  sizeof redirections / sizeof *redirections, NO_CODE);
}

const char *sampling_prepare(void)
{
    const char *reason = ocaml_unsupported_options(ocaml.version).allocations;
    if (reason)
        return reason;
    if (!(ocaml.version->has_domains ? plan5() : plan4(false) || plan4(true)))
        return "gcwhy cannot redirect the calls in its OCaml runtime, which may be a shared "
               "library or have those calls inlined";
    if (!samples_prepare(mean_interval()))
        return "it has too little memory for the table of samples";
    return NULL;
}

const char *sampling_start(void)
{
    is_started = is_started || redirect_as_planned(FOR_SAMPLING);
    return is_started ? LOAD(stop_reason) : "the system does not let gcwhy patch its code";
}

void sampling_begin(void)
{
    if (!is_started || lease_has_ended())
        return;
    ring_start_sampling(mean_interval(), COVERAGE);
    samples_begin();
    ring_set_flag(RING_MEASURES_PROMOTED_BYTES);
    if (!is_sampling())
        ring_stop_sampling(stop_reason);
}

void sampling_stop(const char *reason)
{
    const char *none = NULL;
    if (!is_started || !REPLACE(stop_reason, &none, reason))
        return;
    ring_stop_sampling(reason);
    lease_refuse(reason);
}
