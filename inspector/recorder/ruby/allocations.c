/* Starts and stops --allocations, and samples the slots of new objects. */
#include "inspector/recorder/ruby/allocations.h"

#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/install.h"
#include "inspector/recorder/sampler.h"

#include <errno.h>

#define COVERAGE                                                                                   \
    "The bytes are those of the objects' slots and of the buffers that Ruby takes from malloc. A " \
    "buffer that is resized counts again, at the line that resized it."
#define COVERAGE_OF_SLOTS                                                                          \
    "The bytes are those of the objects' slots, without what long strings, arrays and hashes get " \
    "from malloc, since this Ruby has a malloc of its own."

enum { CHECKED_STACK_SIZE = 32 << 10 }; /* above a depth that has room, no check is needed */

static int64_t interval; /* 0 until sampling has started */
static bool is_sampling, has_table, has_buffers;
static const char *stop_reason; /* why sampling has ended, or NULL */

__attribute__((noinline)) static void add_sample(const struct trace_arg *event, VALUE object,
                                                 int64_t bytes)
{
    int saved_errno = errno;
    if (ring_is_open() || host_open_ring()) {
        uint32_t stack = ruby_host_record_stack(event->context, "");
        ring_charge_allocations(stack, &(struct ring_allocations){.samples = 1, .bytes = bytes});
        samples_add(object, (struct sample){stack, .bytes = bytes});
        transient_note_sampled(object);
    }
    errno = saved_errno;
}

static bool catch_up(VALUE new_object)
{
    if (survivors_catch_up(new_object))
        return true;
    ruby_allocations_stop("Ruby moved objects or freed pages inside another tool's allocation "
                          "hook, where the samples cannot be followed");
    return false;
}

/* Ruby handles a stack overflow with a longjmp, and jumping out of a hook breaks the VM. Ruby's
 * code that calls the hook can overflow too, so the hook is removed while there is room. */
static bool check_stack(const struct trace_arg *event)
{
    static const void *checked_context;
    static uintptr_t checked_at;
    uintptr_t at = (uintptr_t)event; /* it is on the machine stack, which grows down */
    if (event->context == checked_context && at - checked_at < CHECKED_STACK_SIZE)
        return true;
    if (ruby.ruby_stack_check()) {
        ruby_allocations_stop("the program came close to a stack overflow, which Ruby does not "
                              "survive in an allocation hook");
        return false;
    }
    checked_context = event->context;
    checked_at = at;
    buffers_learn_context(event);
    return true;
}

static void on_new_object(const struct trace_arg *event)
{
    VALUE object = ruby.rb_tracearg_object(event);
    if (!check_stack(event) || (survivors_may_be_behind && !catch_up(object)))
        return;
    /* A prediction raises the chance of a sample and lowers its weight alike, so a wrong prediction
     * does not bias the result. */
    int64_t slot_size = api_slot_size(object);
    int64_t size = slot_size + transient_predict(event, object);
    int64_t weight = sampler_weigh(size, interval);
    if (weight)
        add_sample(event, object, (weight * slot_size + size / 2) / size);
}

static void on_collector_event(const struct trace_arg *event)
{
    if (event->event == EVENT_GC_END_MARK) {
        survivors_drop_dead();
        return;
    }
    buffers_follow_collector(event);
    if (event->event == EVENT_GC_ENTER && catch_up(0))
        transient_measure_last();
}

/* One hook serves all events, since Ruby walks its list of hooks for each new object. */
static void on_event(VALUE data, const struct trace_arg *event)
{
    (void)data;
    if (event->event == EVENT_NEWOBJ)
        on_new_object(event);
    else
        on_collector_event(event);
}

void ruby_allocations_start(int64_t mean_interval)
{
    if (is_sampling || !ruby_ractors_allow_sampling())
        return;
    if (!api_pages_match()) {
        ring_warn("--allocations was refused: this Ruby's pages are not those of a stock build.");
        return;
    }
    interval = mean_interval;
    stop_reason = NULL;
    has_table = has_table || samples_prepare(interval);
    has_buffers = buffers_start(interval);
    survivors_start();
    is_sampling = true;
    ruby_allocations_begin();
    api_add_hook(on_event, EVENT_NEWOBJ | EVENT_GC_END_MARK | EVENT_GC_ENTER | EVENT_GC_EXIT);
}

void ruby_allocations_begin(void)
{
    if (!interval)
        return;
    ring_start_sampling(interval, has_buffers ? COVERAGE : COVERAGE_OF_SLOTS);
    samples_begin();
    if (stop_reason)
        ring_stop_sampling(stop_reason);
}

void ruby_allocations_stop(const char *reason)
{
    if (!is_sampling)
        return;
    is_sampling = false;
    stop_reason = reason;
    ruby.rb_remove_event_hook(on_event);
    buffers_stop();
    transient_forget_last();
    survivors_stop();
    if (reason)
        ring_stop_sampling(reason);
}
