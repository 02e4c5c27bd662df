/* Intercepts OCaml's collector in one of three ways: wrappers for OCaml 4, wrappers for OCaml 5, or
 * the runtime's timing hooks where its code cannot be patched. */
#include "inspector/recorder/arch/redirect.h"
#include "inspector/recorder/ocaml/install.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/tracking/ocaml/collections.h"
#include "inspector/recorder/tracking/ocaml/events.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

static THREAD_LOCAL struct ocaml_pause thread;

static void (*real_minor)(void), (*real_finish_cycle)(void), (*real_request_minor)(void);
static void (*real_request_slice)(int is_global); /* older versions ignore the argument */
static void (*real_slice)(intptr_t), (*real_compact)(intptr_t), (*real_resize)(intptr_t);

static void minor_collection(void)
{
    bool has_begun = phase_begin(&thread, RING_MINOR);
    real_minor();
    if (has_begun)
        phase_end(&thread, RING_MINOR);
}

static void major_slice(intptr_t amount)
{
    phase_begin(&thread, RING_MAJOR);
    real_slice(amount);
    phase_end(&thread, RING_MAJOR);
}

static void finish_cycle(void)
{
    phase_begin(&thread, RING_MAJOR);
    real_finish_cycle();
    phase_end(&thread, RING_MAJOR);
}

static void compact(intptr_t policy)
{
    phase_begin(&thread, RING_COMPACTION);
    real_compact(policy);
    phase_end(&thread, RING_COMPACTION);
}

/* These wrap the first call in each explicit primitive, and so mark where the primitive begins. */

static void explicit_minor_collection(void)
{
    pause_begin_explicit_call(&thread);
    minor_collection();
}

static void explicit_major_slice(intptr_t amount)
{
    pause_begin_explicit_call(&thread);
    major_slice(amount);
}

static void explicit_minor_request(void)
{
    pause_begin_explicit_call(&thread);
    real_request_minor();
}

static void explicit_slice_request(int is_global)
{
    pause_begin_explicit_call(&thread);
    real_request_slice(is_global);
}

static void explicit_resize(intptr_t words)
{
    pause_begin_explicit_call(&thread);
    real_resize(words);
}

/* These wrap the requests that external memory makes. A C stub that is declared [@@noalloc] can
 * make one too, but the OCaml stack can be walked only from an allocation. */

static void external_minor_request(void)
{
    if (!thread.depth && !thread.minor_request &&
        is_allocating_custom_block(__builtin_return_address(0)))
        pause_capture_request(&thread, RING_MINOR);
    real_request_minor();
}

static void external_slice_request(int is_global)
{
    if (!thread.depth && !thread.slice_request &&
        is_allocating_custom_block(__builtin_return_address(0)))
        pause_capture_request(&thread, RING_MAJOR);
    real_request_slice(is_global);
}

/* A native program's modules lie next to each other, and never call the collector's functions
 * directly. Skipping them saves most of the search. */
static struct code_range code_of_modules(void)
{
    const struct code_range *module = host_symbol("caml_code_segments");
    struct code_range all = module ? *module : NO_CODE;
    for (; module && module->start; module++) {
        all.start = module->start < all.start ? module->start : all.start;
        all.end = module->end > all.end ? module->end : all.end;
    }
    return all;
}

void plan_ocaml4_wrappers(void)
{
    bool found = true;
    real_minor = runtime_symbol("caml_empty_minor_heap", &found);
    real_slice = runtime_symbol("caml_major_collection_slice", &found);
    real_finish_cycle = runtime_symbol("caml_finish_major_cycle", &found);
    real_compact = runtime_symbol("caml_compact_heap", &found);
    real_request_minor = runtime_symbol("caml_request_minor_gc", &found);
    real_request_slice = runtime_symbol("caml_request_major_slice", &found);
    real_resize = runtime_symbol("caml_set_minor_heap_size", &found);
    const struct redirection redirections[] = {
        {real_minor, minor_collection},
        {real_slice, major_slice},
        {real_finish_cycle, finish_cycle},
        {real_compact, compact},
        {real_minor, explicit_minor_collection, runtime_symbol("caml_gc_major", &found)},
        {real_minor, explicit_minor_collection, runtime_symbol("caml_gc_full_major", &found)},
        {real_minor, explicit_minor_collection, runtime_symbol("caml_gc_compaction", &found)},
        {real_minor, explicit_minor_collection, runtime_symbol("caml_gc_set", &found)},
        {real_resize, explicit_resize, runtime_symbol("caml_gc_set", &found)},
        {real_request_minor, explicit_minor_request, runtime_symbol("caml_gc_minor", &found)},
        {real_request_slice, explicit_slice_request, runtime_symbol("caml_gc_major_slice", &found)},
        {real_slice, explicit_major_slice, runtime_symbol("caml_gc_major_slice", &found)},
        {real_request_slice, external_slice_request,
         runtime_symbol("caml_adjust_gc_speed", &found)},
    };
    if (found)
        redirect_plan(FOR_PAUSES, redirections, sizeof redirections / sizeof *redirections,
                      code_of_modules());
}

static void (*real_begin)(int), (*real_end)(int);

static void begin_span(int span)
{
    spans_begin(&thread, span);
    real_begin(span);
}

static void end_span(int span)
{
    real_end(span);
    spans_end(&thread, span);
}

void plan_ocaml5_wrappers(void)
{
    real_begin = host_symbol("caml_ev_begin");
    real_end = host_symbol("caml_ev_end");
    real_request_minor = host_symbol("caml_request_minor_gc");
    real_request_slice = host_symbol("caml_request_major_slice");
    const struct redirection redirections[] = {
        {real_begin, begin_span},
        {real_end, end_span},
        {real_request_slice, external_slice_request, host_symbol("caml_adjust_gc_speed")},
        {real_request_minor, external_minor_request, host_symbol("caml_adjust_minor_gc_speed")},
    };
    /* The requests are optional, and the first versions of OCaml 5 lack the last caller. */
    size_t count = 2;
    while (count < sizeof redirections / sizeof *redirections && redirections[count].caller)
        count++;
    if (real_begin && real_end)
        redirect_plan(FOR_PAUSES, redirections, count, code_of_modules());
}

/* A hook that the program sets later replaces ours, unless it chains as caml/misc.h asks. The
 * collections that are then missed are counted as unseen. */
typedef void (*hook)(void);

enum { MINOR_BEGIN, MINOR_END, SLICE_BEGIN, SLICE_END, HOOK_COUNT };

static hook earlier[HOOK_COUNT];
static THREAD_LOCAL bool is_leader;

static void call_earlier(int which)
{
    if (earlier[which])
        earlier[which]();
}

/* No hook tells which domain triggered a collection, so the first domain to arrive records it. */
static bool claim_minor(void)
{
    static uint64_t claimed = UINT64_MAX;
    uint64_t count = runtime_counts().minor;
    return __atomic_exchange_n(&claimed, count, __ATOMIC_ACQ_REL) != count;
}

static void begin_minor(void)
{
    call_earlier(MINOR_BEGIN);
    /* No hook marks an explicit call, so the minor collections in such a call are not joined. */
    pause_begin_explicit_call(&thread);
    if (!pause_enter(&thread, RING_MINOR))
        return;
    is_leader = claim_minor();
    collections_begin_minor(&thread, is_leader, pause_is_nested(&thread));
    if (is_leader)
        collections_record_finished(&thread, pause_is_nested(&thread));
    if (is_leader && !runtime_has_one_domain())
        collections_mark_minor_uncertain(&thread);
}

static void end_minor(void)
{
    if (pause_is_recorded(&thread))
        collections_end_minor(&thread, is_leader);
    pause_leave(&thread);
    call_earlier(MINOR_END);
}

static void begin_slice(void)
{
    call_earlier(SLICE_BEGIN);
    if (!pause_enter(&thread, RING_MAJOR))
        return;
    if (runtime_has_one_domain())
        collections_record_finished(&thread, false);
    collections_advance_major(&thread, false);
}

static void end_slice(void)
{
    if (pause_is_recorded(&thread) && runtime_has_one_domain())
        collections_record_finished(&thread, true);
    pause_leave(&thread);
    call_earlier(SLICE_END);
}

static struct {
    const char *symbol;
    hook ours;
    hook *variable;
} hooks[HOOK_COUNT] = {
    [MINOR_BEGIN] = {"caml_minor_gc_begin_hook", begin_minor},
    [MINOR_END] = {"caml_minor_gc_end_hook", end_minor},
    [SLICE_BEGIN] = {"caml_major_slice_begin_hook", begin_slice},
    [SLICE_END] = {"caml_major_slice_end_hook", end_slice},
};

void find_timing_hooks(void)
{
    for (size_t i = 0; i < HOOK_COUNT; i++)
        hooks[i].variable = host_symbol(hooks[i].symbol);
}

bool chain_timing_hooks(void)
{
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        if (!hooks[i].variable)
            return false;
    }
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        earlier[i] = *hooks[i].variable;
        *hooks[i].variable = hooks[i].ours;
    }
    return true;
}
