#include "inspector/recorder/recorder.h"

#include "inspector/recorder/announce.h"
#include "inspector/recorder/atomics.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/memory_file.h"
#include "inspector/recorder/sampler.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct runtime_recorder *const runtimes[] = {&ocaml_recorder, &ruby_recorder,
                                                          &boehm_recorder};

struct recorder_options recorder_options;
bool recorder_is_late;

static const struct runtime_recorder *runtime;
static struct ring_identity identity;
static struct control *control;
static bool is_active;
static int64_t start_ns, start_cpu_ns;

static bool open_ring(void)
{
    int descriptor = ring_open(&identity, start_ns, start_cpu_ns);
    if (descriptor < 0)
        return false;
    ring_add_executable();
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

bool recorder_is_active(void)
{
    return LOAD(is_active);
}

bool recorder_restart(void)
{
    if (!recorder_is_active())
        return false;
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

static void set_state(enum control_state state)
{
    if (control && control->state != CONTROL_REFUSED)
        STORE(control->state, state);
}

static void activate(const uint64_t *words, size_t count)
{
    int saved_errno = errno;
    if (!is_active && runtime->activate(&identity, words, count)) {
        start_ns = clock_ns(CLOCK_MONOTONIC);
        start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        STORE(is_active, true);
        set_state(CONTROL_ACTIVE);
        if (!recorder_restart())
            announce_refusal("its ring could not be mapped, under the limits that it has on memory "
                             "and file size");
    } else if (!ring_is_open()) {
        recorder_restart();
    }
    errno = saved_errno;
}

static bool open_control(void)
{
    int descriptor;
    control = memory_file_map(CONTROL_NAME, sizeof *control, MAP_PRIVATE, &descriptor);
    if (!control)
        return false;
    close(descriptor);
    *control = (struct control){.version = CONTROL_VERSION, .activate = activate};
    announce_through(control);
    return true;
}

static bool prepare(void)
{
    for (size_t i = 0; i < sizeof runtimes / sizeof(void *) && !runtime; i++) {
        const char *wanted = recorder_options.runtime;
        if ((!wanted || strcmp(wanted, runtimes[i]->name) == 0) && runtimes[i]->prepare(&identity))
            runtime = runtimes[i];
    }
    if (runtime)
        pthread_atfork(NULL, NULL, note_fork);
    return runtime;
}

static void start_early(void)
{
    announce_init();
    recorder_options =
        (struct recorder_options){.runtime = getenv(RUNTIME_VARIABLE),
                                  .sampling_interval = number_in(ALLOCATIONS_VARIABLE),
                                  .max_pause_ns = number_in(MAX_PAUSE_VARIABLE),
                                  .wants_no_gc = number_in(NO_GC_VARIABLE)};
    if (!prepare())
        return;
    open_control();
    activate(NULL, 0);
}

static void start_late(void)
{
    if (!open_control())
        return;
    if (prepare())
        set_state(CONTROL_PREPARED);
    else if (control->state != CONTROL_REFUSED)
        announce_refusal("its runtime does not export the symbols that the recorder needs");
}

void recorder_start(bool is_late)
{
    int saved_errno = errno;
    recorder_is_late = is_late;
    if (is_late)
        start_late();
    else
        start_early();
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
