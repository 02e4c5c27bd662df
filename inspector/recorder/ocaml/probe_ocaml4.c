#include "inspector/recorder/ocaml/probes.h"

#include "inspector/recorder/ocaml/pause.h"
#include "inspector/recorder/ocaml/stretches.h"
#include "inspector/recorder/redirect.h"

#include <dlfcn.h>

static void (*real_minor)(void), (*real_finish_cycle)(void), (*real_request_minor)(void),
    (*real_request_slice)(void);
static void (*real_slice)(intptr_t), (*real_compact)(intptr_t), (*real_resize)(intptr_t);

static void minor_collection(void)
{
    bool has_begun = stretch_begin(RING_MINOR);
    real_minor();
    if (has_begun)
        stretch_end(RING_MINOR);
}

static void major_slice(intptr_t amount)
{
    stretch_begin(RING_MAJOR);
    real_slice(amount);
    stretch_end(RING_MAJOR);
}

static void finish_cycle(void)
{
    stretch_begin(RING_MAJOR);
    real_finish_cycle();
    stretch_end(RING_MAJOR);
}

static void compact(intptr_t policy)
{
    stretch_begin(RING_COMPACTION);
    real_compact(policy);
    stretch_end(RING_COMPACTION);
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
