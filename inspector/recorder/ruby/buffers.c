/* Samples the buffers that Ruby takes from malloc, by redirecting libruby's calls. The size of a
 * buffer is not known when its object is made, and a buffer can grow or pass to another object. So
 * a buffer has a sample of its own, which lasts until the buffer is resized or freed. */
#include "inspector/recorder/imports.h"
#include "inspector/recorder/lease.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/allocations.h"
#include "inspector/recorder/ruby/stack.h"
#include "inspector/recorder/sampler.h"

#include <errno.h>
#include <stdlib.h>

enum {
    CONTEXT_MASKED_INTERRUPTS = 36,
    CONTEXT_WORDS_TO_SEARCH = 32,
    FILTER_SIZE = 1 << 15,
    BYTES_PER_FILTER_ENTRY = 64,
};

static bool is_sampling;
static size_t event_offset; /* of the pointer to the running hook's event, in a context */
static THREAD_LOCAL bool is_collecting;

/* Ruby takes the memory of objects through ruby_xmalloc and its relatives, which call each function
 * of libc from one place. Other callers, such as the collector and the JIT, are not sampled. */
enum allocator { BY_MALLOC, BY_CALLOC, BY_REALLOC, ALLOCATOR_COUNT };
static const void *callers[ALLOCATOR_COUNT]; /* return addresses; NULL allows any caller */
static THREAD_LOCAL const void *latest_callers[ALLOCATOR_COUNT]; /* while sampling is off */

/* Counts the samples by address, so that most calls of free need no look-up. Neighbouring buffers
 * share a cache line here. */
static uint16_t filter[FILTER_SIZE];

static uint16_t *filter_entry(uintptr_t buffer)
{
    return &filter[buffer / BYTES_PER_FILTER_ENTRY % FILTER_SIZE];
}

static inline struct sample untrack(uintptr_t buffer)
{
    if (!LOAD(*filter_entry(buffer)) || ring_has_ended())
        return (struct sample){0};
    struct sample sample = samples_remove(buffer);
    if (sample.stack)
        ADD(*filter_entry(buffer), -1);
    return sample;
}

static void track(uintptr_t buffer, struct sample sample)
{
    if (!sample.stack)
        return;
    ADD(*filter_entry(buffer), 1);
    samples_add(buffer, sample);
}

/* Only where Ractors are sampled can one thread collect while another runs Ruby code. */
static bool is_in_collector(void)
{
    return ruby.layout->ractors == RACTORS_SHARE_HOOKS ? is_collecting : ruby.rb_during_gc();
}

/* As when ObjectSpace.trace_object_allocations adds to its own tables. */
static bool is_in_allocation_hook(VALUE context)
{
    const struct trace_arg *event = (const void *)api_word(context, event_offset);
    return event && event->event == EVENT_NEWOBJ;
}

/* A postponed job moves the surviving buffers out of the transient heap. They are counted already,
 * at the lines that made them. */
static bool is_leaving_transient_heap(VALUE context, size_t size)
{
    return ruby.layout->value.has_transient_heap && size <= MAX_TRANSIENT_SIZE &&
           *(const uint32_t *)(context + CONTEXT_MASKED_INTERRUPTS) & INTERRUPT_FOR_JOBS;
}

/* The stack of the Ruby code that wants the buffer; 0 if the buffer is not the program's. */
static uint32_t record_stack(size_t size)
{
    if (!event_offset || !ruby.ruby_thread_has_gvl_p() || is_in_collector())
        return 0;
    VALUE context = api_running_context();
    if (!context || is_in_allocation_hook(context) || is_leaving_transient_heap(context, size))
        return 0;
    int saved_errno = errno;
    uint32_t stack = ring_is_open() || host_open_ring() ? stack_record_outside_hook(context) : 0;
    errno = saved_errno;
    return stack;
}

/* Call this before the real function, after which Ruby's pointer to a resized buffer dangles. */
static inline struct sample choose(size_t size, enum allocator allocator, const void *caller)
{
    int64_t mean = LOAD(is_sampling) ? recorder_options.sampling_interval : 0;
    if (!mean)
        latest_callers[allocator] = caller;
    if (!mean || size > INT64_MAX || (callers[allocator] && caller != callers[allocator]))
        return (struct sample){0};
    int64_t bytes = sampler_weigh((int64_t)size, mean);
    if (!bytes || ring_has_ended() || !lease_allows_sample())
        return (struct sample){0};
    return (struct sample){record_stack(size), SAMPLE_IS_BUFFER, bytes};
}

static inline void *add_sample(void *buffer, struct sample sample)
{
    if (!sample.stack || !buffer)
        return buffer;
    /* Where every allocation is sampled, the number of samples is the number of objects. */
    ring_charge_allocations(
        sample.stack, &(struct ring_allocations){.samples = recorder_options.sampling_interval > 1,
                                                 .bytes = sample.bytes});
    untrack((uintptr_t)buffer); /* an extension may have freed it directly */
    track((uintptr_t)buffer, sample);
    return buffer;
}

static void *wrap_malloc(size_t size)
{
    struct sample sample = choose(size, BY_MALLOC, __builtin_return_address(0));
    return add_sample(malloc(size), sample);
}

static void *wrap_calloc(size_t count, size_t size)
{
    struct sample sample = choose(count * size, BY_CALLOC, __builtin_return_address(0));
    return add_sample(calloc(count, size), sample);
}

static void *wrap_realloc(void *old, size_t size)
{
    uintptr_t old_address = (uintptr_t)old;
    struct sample sample = choose(size, BY_REALLOC, __builtin_return_address(0));
    struct sample old_sample = old ? untrack(old_address) : (struct sample){0};
    void *buffer = realloc(old, size);
    if (!buffer && size)
        track(old_address, old_sample);
    /* Without new samples, a buffer that goes on growing would look freed. */
    if (buffer && (!LOAD(is_sampling) || lease_has_ended()))
        track((uintptr_t)buffer, old_sample);
    return add_sample(buffer, sample);
}

static void wrap_free(void *buffer)
{
    if (buffer)
        untrack((uintptr_t)buffer);
    free(buffer);
}

/* Calls each of Ruby's allocators, to see where it calls libc. If two of them differ, the compiler
 * has inlined the common part, and there may be more such places. */
static bool find_callers(void)
{
    enum { SIZE = 100 };
    ruby.ruby_xfree(ruby.ruby_xcalloc(1, SIZE));
    ruby.ruby_xfree(ruby.ruby_xrealloc(ruby.ruby_xmalloc(1), SIZE));
    memcpy(callers, latest_callers, sizeof callers);
    ruby.ruby_xfree(ruby.ruby_xrealloc2(ruby.ruby_xmalloc2(1, 1), 1, SIZE));
    if (memcmp(callers, latest_callers, sizeof callers) != 0)
        memset(callers, 0, sizeof callers);
    return latest_callers[BY_MALLOC];
}

/* A Ruby that is linked with an allocator of its own imports no malloc, or does not use it. */
static bool redirect(void)
{
    const void *inside = ruby.rb_gc_count;
    if (!imports_replace(inside, "free", wrap_free) ||
        !imports_replace(inside, "realloc", wrap_realloc) ||
        !imports_replace(inside, "calloc", wrap_calloc) ||
        !imports_replace(inside, "malloc", wrap_malloc))
        return false;
    /* A collection would call the wrappers too. */
    bool was_disabled = ruby.rb_gc_disable() != RUBY_FALSE;
    memset(latest_callers, 0, sizeof latest_callers);
    bool is_used = find_callers();
    if (!was_disabled)
        ruby.rb_gc_enable();
    return is_used;
}

bool buffers_start(void)
{
    static bool is_redirected;
    is_redirected = is_redirected || redirect();
    is_collecting = false;
    STORE(is_sampling, is_redirected);
    return is_redirected;
}

void buffers_stop(void)
{
    STORE(is_sampling, false);
}

void buffers_follow_collector(const struct trace_arg *event)
{
    is_collecting = event->event == EVENT_GC_ENTER;
}

void buffers_learn_context(const struct trace_arg *event)
{
    for (size_t i = 1; !event_offset && i < CONTEXT_WORDS_TO_SEARCH; i++) {
        if (api_word((VALUE)event->context, i * WORD) == (VALUE)event)
            event_offset = i * WORD;
    }
}
