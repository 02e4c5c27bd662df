/* Samples allocations, by wrapping the calls that the loaded modules make to a shared libgc. */
#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/boehm/install.h"
#include "inspector/recorder/imports.h"
#include "inspector/recorder/lease.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/sampler.h"
#include "inspector/recorder/samples.h"

#include <errno.h>

#define COVERAGE                                                                                   \
    "The bytes are those of whole objects, as GC_size gives them. Live objects have survived the " \
    "last collection, or are newer."
#define COVERAGE_WITH_BATCHES                                                                      \
    COVERAGE " A batch from GC_malloc_many is charged to the site that asked for it, which is an " \
             "estimate: others may use its objects."

static bool is_installed, has_seen_batch;

/* Counted since this process's ring was opened. */
static struct {
    int64_t total_before, sampled;
    bool has_warned;
} totals;

/* One allocation may pass through several wrappers, so this remembers the last object seen. The
 * address is inverted, so that it is not a root. A flag around the call would not work: finalizers
 * allocate inside the call, and an out-of-memory handler may jump out of it. */
static THREAD_LOCAL uintptr_t last_seen;

static bool was_seen(const void *object)
{
    uintptr_t last = last_seen;
    last_seen = ~(uintptr_t)object;
    return last && (last == last_seen || ~last == (uintptr_t)libgc.GC_base(object));
}

/* Sampling uses a nominal size that is cheap to compute. This corrects a sample to the true
 * size. */
static int64_t scale(int64_t weight, size_t size, int64_t nominal_size)
{
    if (weight == nominal_size)
        return (int64_t)size;
    return (int64_t)((double)weight * (double)size / (double)nominal_size + 0.5);
}

static uint32_t charge(int64_t samples, int64_t bytes)
{
    int saved_errno = errno;
    uint32_t stack = ring_is_open() || host_open_ring() ? boehm_host_record_stack("") : 0;
    ring_charge_allocations(stack, &(struct ring_allocations){.samples = samples, .bytes = bytes});
    ADD(totals.sampled, bytes);
    errno = saved_errno;
    return stack;
}

static void *sample_object(void *object, size_t request)
{
    if (!object || lease_has_ended() || was_seen(object))
        return object;
    int64_t nominal_size = (int64_t)(request | (GRANULE - 1)) + 1;
    int64_t weight = sampler_weigh(nominal_size, recorder_options.sampling_interval);
    const void *base = weight && lease_allows_sample() ? libgc.GC_base(object) : NULL;
    if (base) {
        int64_t bytes = scale(weight, libgc.GC_size(base), nominal_size);
        samples_add((uintptr_t)base, (struct sample){charge(1, bytes), .bytes = bytes});
    }
    return object;
}

static void *next_in(const void *list)
{
    return *(void *const *)list;
}

/* One object represents a sampled batch. With a very short interval, every object is a sample. */
static void sample_batch(void *list)
{
    static THREAD_LOCAL size_t turn;
    if (!list || lease_has_ended() || was_seen(list))
        return;
    int64_t weight = sampler_weigh(BLOCK_SIZE, recorder_options.sampling_interval);
    if (!weight || !lease_allows_sample())
        return;
    if (!LOAD(has_seen_batch)) {
        STORE(has_seen_batch, true);
        ring_start_sampling(recorder_options.sampling_interval, COVERAGE_WITH_BATCHES);
    }
    size_t count = 0;
    for (const void *object = list; object; object = next_in(object))
        count++;
    size_t taken = recorder_options.sampling_interval <= BLOCK_SIZE ? count : 1;
    int64_t bytes = scale(weight, count / taken * libgc.GC_size(list), BLOCK_SIZE);
    struct sample sample = {charge((int64_t)taken, (int64_t)taken * bytes), .bytes = bytes};
    for (size_t skipped = ring_mix(0, ++turn) % (count - taken + 1); skipped; skipped--)
        list = next_in(list);
    for (; taken; taken--, list = next_in(list))
        samples_add((uintptr_t)list, sample);
}

/* Allocators of up to four word-sized arguments, each with an expression for the requested size. */
#define ALLOCATORS(X)                                                                              \
    X(GC_malloc, a)                                                                                \
    X(GC_malloc_atomic, a)                                                                         \
    X(GC_malloc_uncollectable, a)                                                                  \
    X(GC_malloc_atomic_uncollectable, a)                                                           \
    X(GC_malloc_ignore_off_page, a)                                                                \
    X(GC_malloc_atomic_ignore_off_page, a)                                                         \
    X(GC_malloc_kind, a)                                                                           \
    X(GC_malloc_kind_global, a)                                                                    \
    X(GC_generic_malloc, a)                                                                        \
    X(GC_generic_malloc_ignore_off_page, a)                                                        \
    X(GC_generic_malloc_uncollectable, a)                                                          \
    X(GC_generic_or_special_malloc, a)                                                             \
    X(GC_malloc_explicitly_typed, a)                                                               \
    X(GC_malloc_explicitly_typed_ignore_off_page, a)                                               \
    X(GC_calloc_explicitly_typed, (a * b))                                                         \
    X(GC_gcj_malloc, a)                                                                            \
    X(GC_gcj_malloc_ignore_off_page, a)                                                            \
    X(GC_finalized_malloc, a)                                                                      \
    X(GC_memalign, b)                                                                              \
    X(GC_strdup, object ? strlen(object) : 0)                                                      \
    X(GC_strndup, object ? strlen(object) : 0)

#define DEFINE_WRAPPER(name, size)                                                                 \
    static void *(*real_##name)(size_t a, size_t b, size_t c, size_t d);                           \
    static void *wrap_##name(size_t a, size_t b, size_t c, size_t d)                               \
    {                                                                                              \
        last_seen = 0;                                                                             \
        void *object = real_##name(a, b, c, d);                                                    \
        return sample_object(object, size);                                                        \
    }

ALLOCATORS(DEFINE_WRAPPER)

static void (*real_GC_free)(void *object);
static void *(*real_GC_realloc)(void *object, size_t size);
static void *(*real_GC_malloc_many)(size_t size);
static void (*real_GC_generic_malloc_many)(size_t size, int kind, void **list);

/* The sample is removed first, since another thread may reuse the address at once. */
static void wrap_GC_free(void *object)
{
    samples_remove((uintptr_t)object);
    real_GC_free(object);
}

static void *wrap_GC_realloc(void *object, size_t size)
{
    struct sample sample = samples_remove((uintptr_t)object);
    int64_t old_size = sample.stack ? (int64_t)libgc.GC_size(object) : 0;
    last_seen = 0;
    void *result = real_GC_realloc(object, size);
    if (result != object && (result || !size))
        return sample_object(result, size);
    /* A large object may grow in its place. */
    int64_t growth =
        old_size ? scale(sample.bytes, libgc.GC_size(object), old_size) - sample.bytes : 0;
    if (growth > 0) {
        ring_charge_allocations(sample.stack, &(struct ring_allocations){.bytes = growth});
        sample.bytes += growth;
    }
    samples_add((uintptr_t)object, sample);
    return result;
}

static void *wrap_GC_malloc_many(size_t size)
{
    last_seen = 0;
    void *list = real_GC_malloc_many(size);
    sample_batch(list);
    return list;
}

static void wrap_GC_generic_malloc_many(size_t size, int kind, void **list)
{
    last_seen = 0;
    real_GC_generic_malloc_many(size, kind, list);
    sample_batch(*list);
}

#define ROW(name, ...) {#name, (void **)&real_##name, wrap_##name},

/* clang-format off */
static const struct wrapper {
    const char *name;
    void **real;
    const void *wrapper;
} WRAPPERS[] = {
    ALLOCATORS(ROW)
    ROW(GC_free) ROW(GC_realloc) ROW(GC_malloc_many) ROW(GC_generic_malloc_many)
    {NULL},
};
/* clang-format on */

/* Wrapping libgc's internal calls of these functions catches most allocations by plugins and by the
 * debugging API. Wrapping the others would cost time, or count libgc's own batches. */
static bool is_wrapped_inside(const struct wrapper *wrapper)
{
    const void *each = wrapper->wrapper;
    return each == wrap_GC_malloc_kind || each == wrap_GC_generic_malloc_uncollectable ||
           each == wrap_GC_generic_malloc_ignore_off_page || each == wrap_GC_free;
}

static bool is_sampling(void)
{
    return is_installed && !lease_has_ended();
}

const char *boehm_allocations_install(void)
{
    if (libgc.unsupported_options.allocations)
        return libgc.unsupported_options.allocations;
    samples_prepare(recorder_options.sampling_interval);
    for (const struct wrapper *wrapper = WRAPPERS; wrapper->name; wrapper++) {
        *wrapper->real = libgc_shared_symbol(wrapper->name);
        if (!*wrapper->real)
            continue;
        imports_replace(NULL, wrapper->name, wrapper->wrapper);
        if (!is_wrapped_inside(wrapper))
            imports_replace(libgc.GC_init, wrapper->name, *wrapper->real);
    }
    is_installed = true;
    return NULL;
}

void boehm_allocations_begin(void)
{
    if (!is_sampling())
        return;
    ring_start_sampling(recorder_options.sampling_interval,
                        has_seen_batch ? COVERAGE_WITH_BATCHES : COVERAGE);
    samples_begin();
    totals = (typeof(totals)){(int64_t)libgc.GC_get_total_bytes()};
}

/* With 400 samples, a shortfall of a third cannot be chance. */
void boehm_allocations_check(void)
{
    enum { ENOUGH_SAMPLES = 400 };
    if (!is_sampling() || totals.has_warned)
        return;
    int64_t total = (int64_t)libgc.GC_get_total_bytes() - totals.total_before;
    int64_t interval = recorder_options.sampling_interval;
    if (total / ENOUGH_SAMPLES < (interval > BLOCK_SIZE ? interval : BLOCK_SIZE) ||
        LOAD(totals.sampled) > total / 3 * 2)
        return;
    totals.has_warned = true;
    ring_warn(
        "the allocation sites lack over a third of libgc's own count. Its tables, or libraries "
        "from dlopen, allocated that.");
}
