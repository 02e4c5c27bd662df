#include "inspector/recorder/recorder.h"

#include "inspector/recorder/announce.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/sampler.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct runtime_recorder *const runtimes[] = {&ocaml_recorder, &ruby_recorder,
                                                          &boehm_recorder};

struct recorder_options recorder_options;

static const struct runtime_recorder *runtime;
static struct ring_identity identity;
static int64_t start_ns, start_cpu_ns;

static bool open_ring(void)
{
    int descriptor = ring_open(&identity, start_ns, start_cpu_ns);
    if (descriptor < 0)
        return false;
    runtime->begin();
    announce_ring(descriptor);
    close(descriptor);
    return true;
}

/* The ring itself waits for the child's first collection: most children only call exec. */
static void note_fork(void)
{
    start_ns = clock_ns(CLOCK_MONOTONIC);
    start_cpu_ns = 0;
    sampler_restart();
}

bool recorder_restart(void)
{
    /* These are cancellation points, and we are in the middle of the collector. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool is_open = open_ring();
    pthread_setcancelstate(cancel_state, NULL);
    return is_open;
}

static void warn_of_refusal(bool was_given, const char *option, const char *obstacle)
{
    enum { MAX_LENGTH = 256 };
    char message[MAX_LENGTH];
    if (!was_given || !obstacle)
        return;
    stpcpy(stpcpy(stpcpy(stpcpy(message, option), " was refused: "), obstacle), ".");
    ring_warn(message);
}

void recorder_warn_of(const struct obstacles *obstacles)
{
    warn_of_refusal(recorder_options.sampling_interval, "--allocations", obstacles->to_sampling);
    warn_of_refusal(recorder_options.wants_no_gc, "--no-gc", obstacles->to_no_gc);
    warn_of_refusal(recorder_options.max_pause_ns, "--max-pause", obstacles->to_max_pause);
}

static int64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    int64_t number = text ? strtoll(text, NULL, 10) : 0;
    return number > 0 ? number : 0;
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    announce_init();
    recorder_options =
        (struct recorder_options){.sampling_interval = number_in(ALLOCATIONS_VARIABLE),
                                  .max_pause_ns = number_in(MAX_PAUSE_VARIABLE),
                                  .wants_no_gc = number_in(NO_GC_VARIABLE)};
    for (size_t i = 0; i < sizeof runtimes / sizeof(void *) && !runtime; i++) {
        if (runtimes[i]->install(&identity))
            runtime = runtimes[i];
    }
    if (runtime) {
        start_ns = clock_ns(CLOCK_MONOTONIC);
        start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        pthread_atfork(NULL, NULL, note_fork);
        if (!open_ring())
            announce_refusal("its ring could not be mapped, under the limits that it has on memory "
                             "and file size");
    }
    dlerror(); /* the symbols that we missed are not the program's error */
    errno = saved_errno;
}

void recorder_finish(void)
{
    if (!ring_is_open() || ring_has_ended())
        return;
    ring_tick(clock_ns(CLOCK_MONOTONIC), true);
    announce_exit();
}

__attribute__((destructor)) static void finish(void)
{
    if (ring_is_open() && !ring_has_ended())
        runtime->finish();
    recorder_finish();
}
