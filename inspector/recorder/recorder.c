#include "inspector/recorder/recorder.h"

#include "core_reader/base/decimal.h"
#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/base/files.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/base/memory.h"
#include "inspector/recorder/environment.h"
#include "inspector/recorder/lease.h"
#include "inspector/recorder/notify.h"
#include "inspector/recorder/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The one place where the recorder lists its runtimes. The first that a program has is recorded. */
extern const struct runtime_recorder ocaml_recorder, ruby_recorder, boehm_recorder;
static const struct runtime_recorder *const runtimes[] = {&ocaml_recorder, &ruby_recorder,
                                                          &boehm_recorder};

enum { RUNTIME_COUNT = sizeof runtimes / sizeof(void *) };

struct recorder_options recorder_options;
bool host_is_late;

static const struct runtime_recorder *runtime;
static struct ring_identity identity;
static struct control *control;
static bool is_active;
static int64_t start_ns, start_cpu_ns;

static const char *explain_missing_ring(int failure)
{
    switch (failure) {
    case ENOMEM:
        return "its limit on memory (ulimit -v or -d) leaves too little room for the recorder's "
               "ring buffer";
    case EFBIG:
        return "its limit on file size (ulimit -f) is too low for the recorder's ring buffer";
    case EMFILE:
    case ENFILE:
        return "it had too many files open to create the recorder's ring buffer";
    default:
        return "a sandbox or an old kernel kept it from creating the recorder's ring buffer with "
               "memfd_create";
    }
}

static bool open_ring(void)
{
    int descriptor = ring_open(&identity, start_ns, start_cpu_ns);
    if (descriptor < 0 && errno != EALREADY)
        host_refuse(explain_missing_ring(errno));
    if (descriptor < 0)
        return false;
    ring_add_executable();
    if (lease_exists() && !lease_has_ended())
        ring_set_flag(RING_SAMPLING_BEGAN_LATE);
    runtime->begin();
    notify_ring(descriptor);
    return true;
}

/* A child's ring is opened only at its first collection, since most children just call exec. */
static void after_fork(void)
{
    start_ns = clock_ns(CLOCK_MONOTONIC);
    start_cpu_ns = 0;
    sampler_restart();
    if (recorder_options.wants_no_children)
        ring_disable();
}

void *host_symbol(const char *name)
{
    return loader_symbol(RTLD_DEFAULT, name);
}

int32_t host_thread_id(void)
{
    return (int32_t)syscall(SYS_gettid);
}

bool host_open_ring(void)
{
    if (!LOAD(is_active))
        return false;
    /* open_ring passes cancellation points, and the thread is inside the collector. */
    int cancel_state;
    int saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool is_open = open_ring();
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return is_open;
}

static void warn_if_unsupported(bool was_given, const char *option, const char *reason)
{
    enum { MAX_LENGTH = 256 };
    char message[MAX_LENGTH];
    if (!was_given || !reason)
        return;
    stpcpy(stpcpy(stpcpy(stpcpy(message, option), " was refused: "), reason), ".");
    ring_warn(message);
}

void recorder_warn_of_unsupported(const struct unsupported_options *unsupported_options)
{
    warn_if_unsupported(recorder_options.sampling_interval, "--allocations",
                        unsupported_options->allocations);
    warn_if_unsupported(recorder_options.wants_no_gc, "--no-gc", unsupported_options->no_gc);
    warn_if_unsupported(recorder_options.max_pause_ns, "--max-pause",
                        unsupported_options->max_pause);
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
    }
    if (!ring_is_open())
        host_open_ring();
    errno = saved_errno;
}

static int64_t interval_for(const struct runtime_recorder *sampled, int64_t requested)
{
    return requested == DEFAULT_INTERVAL ? (sampled->default_interval ?: 128 << 10) : requested;
}

static void set_sampling_state(enum sampling_state state, const char *refusal)
{
    if (refusal)
        lease_refuse(refusal);
    else
        STORE(control->sampling.state, state);
}

static void prepare_sampling(const uint64_t *words)
{
    if (control->sampling.state != SAMPLING_OFF)
        return;
    lease_prepare(&control->sampling);
    recorder_options.sampling_interval = interval_for(runtime, (int64_t)words[0]);
    set_sampling_state(SAMPLING_PREPARED, runtime->prepare_sampling());
    loader_clear_error();
}

static void start_sampling(const uint64_t *words, size_t count)
{
    control->sampling.requested_interval = (int64_t)words[0];
    STORE(recorder_options.sampling_interval, interval_for(runtime, (int64_t)words[0]));
    lease_start();
    const char *refusal = runtime->start_sampling(words + 1, count - 1);
    if (refusal)
        lease_prepare(&control->sampling);
    else
        ring_set_flag(RING_SAMPLING_BEGAN_LATE);
    set_sampling_state(SAMPLING_LEASED, refusal);
}

static bool open_control(void)
{
    int descriptor;
    control = memory_file_map(CONTROL_NAME, sizeof *control, MAP_PRIVATE, &descriptor);
    if (!control)
        return false;
    close(descriptor);
    *control = (struct control){
        .version = CONTROL_VERSION,
        .activate = activate,
        .sampling = {recorder_options.sampling_interval ? SAMPLING_PERMANENT : SAMPLING_OFF,
                     .prepare = prepare_sampling, .start = start_sampling}};
    notify_use_control(control);
    return true;
}

static bool is_wanted(const struct runtime_recorder *candidate)
{
    return !recorder_options.runtime || strcmp(recorder_options.runtime, candidate->name) == 0;
}

static void refuse_c_library(void)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++) {
        if (is_wanted(runtimes[i]) && host_symbol(runtimes[i]->marker)) {
            host_refuse("its C library is a glibc before 2.28");
            return;
        }
    }
}

static bool prepare(void)
{
    if (!loader_find()) {
        refuse_c_library();
        return false;
    }
    int64_t requested_interval = recorder_options.sampling_interval;
    for (size_t i = 0; i < RUNTIME_COUNT && !runtime; i++) {
        recorder_options.sampling_interval = interval_for(runtimes[i], requested_interval);
        if (is_wanted(runtimes[i]) && runtimes[i]->prepare(&identity))
            runtime = runtimes[i];
    }
    if (!runtime)
        return false;
    identity.runtime = runtime->name;
    loader_call_in_children(after_fork);
    return true;
}

static void start_early(void)
{
    notify_init();
    recorder_options = environment_read_options();
    if (!prepare())
        return;
    ring_note_libraries();
    open_control();
    activate(NULL, 0);
    if (recorder_options.wants_no_children)
        environment_remove_recorder();
}

static void start_late(void)
{
    if (!open_control())
        return;
    if (prepare())
        set_state(CONTROL_PREPARED);
    else if (control->state != CONTROL_REFUSED)
        host_refuse("its runtime does not export the symbols that the recorder needs");
}

void recorder_start(bool is_late)
{
    if (!loader_can_look_up())
        return;
    int saved_errno = errno;
    host_is_late = is_late;
    if (is_late)
        start_late();
    else
        start_early();
    loader_clear_error();
    errno = saved_errno;
}

void recorder_save_figures(void (*gather)(struct figures *figures))
{
    if (!ring_is_open() || !notify_has_drain())
        return;
    struct figures figures = {0};
    gather(&figures);
    if (figures.counter_count > 0)
        ring_add_figures(&figures);
}

/* The drain's last look may be from before the peak. A recorder that came late leaves the figure
 * out, since the peak may lie before the recording. */
static void save_peak_resident_size(void)
{
    char status[2048];
    if (host_is_late || !notify_has_drain() ||
        !file_read_start("/proc/self/status", status, sizeof status))
        return;
    const char *line = strstr(status, "\nVmHWM:") ?: "";
    line += strcspn(line, "0123456789");
    ring_add_peak((int64_t)take_decimal(&line) << 10);
}

void recorder_finish(void)
{
    if (!ring_is_open() || ring_has_ended())
        return;
    save_peak_resident_size();
    ring_tick(clock_ns(CLOCK_MONOTONIC), true);
    notify_last_copy();
    notify_exit();
}

__attribute__((destructor)) static void finish(void)
{
    if (ring_is_open() && !ring_has_ended())
        runtime->finish();
    recorder_finish();
}
