#include "inspector/recorder/ocaml/probes.h"

#include "inspector/recorder/ocaml/collections.h"
#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/runtime.h"
#include "inspector/recorder/redirect.h"

#include <dlfcn.h>

static void (*real_minor)(void), (*real_finish_cycle)(void), (*real_request_minor)(void),
    (*real_request_slice)(void);
static void (*real_slice)(intptr_t), (*real_compact)(intptr_t), (*real_resize)(intptr_t);

static void minor_collection(void)
{
    /* The runtime does not count a collection of an empty heap. */
    if (!runtime_young_bytes()) {
        real_minor();
        return;
    }
    bool is_recorded = pause_enter(RING_MINOR);
    if (is_recorded) {
        collections_settle(pause_is_nested());
        collections_begin_minor(true, pause_is_nested());
    }
    real_minor();
    if (is_recorded)
        collections_end_minor(true);
    pause_leave();
}

static void begin_major_work(enum ring_phase phase)
{
    if (!pause_enter(phase))
        return;
    collections_settle(pause_is_nested());
    if (phase == RING_MAJOR)
        collections_advance_major(false);
}

static void end_major_work(void)
{
    if (pause_is_recorded())
        collections_settle(true);
    pause_leave();
}

static void major_slice(intptr_t amount)
{
    begin_major_work(RING_MAJOR);
    real_slice(amount);
    end_major_work();
}

static void finish_cycle(void)
{
    begin_major_work(RING_MAJOR);
    real_finish_cycle();
    end_major_work();
}

static void compact(intptr_t policy)
{
    begin_major_work(RING_COMPACTION);
    real_compact(policy);
    end_major_work();
}

/* The first call that each explicit primitive makes also says that a new one has begun. */

static void explicit_minor_collection(void)
{
    pause_begin_explicit_call();
    minor_collection();
}

static void explicit_major_slice(intptr_t amount)
{
    pause_begin_explicit_call();
    major_slice(amount);
}

static void explicit_minor_request(void)
{
    pause_begin_explicit_call();
    real_request_minor();
}

static void explicit_slice_request(void)
{
    pause_begin_explicit_call();
    real_request_slice();
}

static void explicit_resize(intptr_t words)
{
    pause_begin_explicit_call();
    real_resize(words);
}

static void *find(const char *symbol, bool *found_all)
{
    void *address = dlsym(RTLD_DEFAULT, symbol);
    *found_all &= address != NULL;
    return address;
}

void plan_ocaml4_wrappers(void)
{
    bool found = true;
    real_minor = find("caml_empty_minor_heap", &found);
    real_slice = find("caml_major_collection_slice", &found);
    real_finish_cycle = find("caml_finish_major_cycle", &found);
    real_compact = find("caml_compact_heap", &found);
    real_request_minor = find("caml_request_minor_gc", &found);
    real_request_slice = find("caml_request_major_slice", &found);
    real_resize = find("caml_set_minor_heap_size", &found);
    const struct redirection redirections[] = {
        {real_minor, minor_collection},
        {real_slice, major_slice},
        {real_finish_cycle, finish_cycle},
        {real_compact, compact},
        {real_minor, explicit_minor_collection, find("caml_gc_major", &found)},
        {real_minor, explicit_minor_collection, find("caml_gc_full_major", &found)},
        {real_minor, explicit_minor_collection, find("caml_gc_compaction", &found)},
        {real_minor, explicit_minor_collection, find("caml_gc_set", &found)},
        {real_resize, explicit_resize, find("caml_gc_set", &found)},
        {real_request_minor, explicit_minor_request, find("caml_gc_minor", &found)},
        {real_request_slice, explicit_slice_request, find("caml_gc_major_slice", &found)},
        {real_slice, explicit_major_slice, find("caml_gc_major_slice", &found)},
    };
    if (found)
        redirect_plan(redirections, sizeof redirections / sizeof *redirections);
}
