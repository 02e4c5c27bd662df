/* The recorder's entry points for Boehm GC. */
#include "inspector/recorder/boehm/install.h"

#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/imports.h"
#include "inspector/recorder/recorder.h"

#include <stdlib.h>

static char *(*real_getenv)(const char *name);

static char *getenv_with_increments(const char *name)
{
    return strcmp(name, "GC_ENABLE_INCREMENTAL") == 0 ? "1" : real_getenv(name);
}

/* GC_enable_incremental would start libgc before the program has configured it, and a real
 * environment variable would reach child programs. So only libgc's calls of getenv are changed. */
static void limit_pauses(int64_t limit_ns)
{
    libgc.GC_set_time_limit_tv((struct time_limit){limit_ns / NS_PER_MS, limit_ns % NS_PER_MS});
    real_getenv = getenv;
    if (libgc.GC_is_init_called())
        libgc.GC_enable_incremental();
    else
        imports_replace(libgc.GC_init, "getenv", getenv_with_increments);
}

static bool prepare(struct ring_identity *identity)
{
    if (!libgc_find())
        return false;
    if (recorder_options.wants_no_gc)
        libgc.GC_disable();
    if (recorder_options.max_pause_ns && !libgc.unsupported_options.max_pause)
        limit_pauses(recorder_options.max_pause_ns);
    boehm_stack_prepare();
    second_copy_watch();
    callbacks_install();
    if (recorder_options.sampling_interval)
        boehm_allocations_install();
    *identity = (struct ring_identity){.runtime_version = libgc.version, .mode = BOEHM_MODE};
    return true;
}

static bool activate(struct ring_identity *identity, const uint64_t *words, size_t count)
{
    (void)identity;
    (void)words;
    (void)count;
    boehm_collections_start();
    return true;
}

static void begin(void)
{
    recorder_warn_of_unsupported(&libgc.unsupported_options);
    second_copy_begin();
    boehm_allocations_begin();
}

static void finish(void)
{
    boehm_count_unseen();
    boehm_allocations_check();
    recorder_save_figures(boehm_gather_figures);
}

static const char *start_sampling(const uint64_t *words, size_t count)
{
    (void)words;
    (void)count;
    boehm_allocations_begin();
    return NULL;
}

const struct runtime_recorder boehm_recorder = {
    "boehm",       "GC_gcollect", prepare, activate, begin, finish, boehm_allocations_install,
    start_sampling};
