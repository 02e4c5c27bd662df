/* Starts and stops --allocations, and samples the slots of new objects. */
#include "inspector/recorder/ruby/allocations.h"

#include "inspector/recorder/lease.h"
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
#define UNSEEN_COLLECTION                                                                          \
    "Ruby collected inside another tool's allocation hook, where the samples cannot be followed"

enum { CHECKED_STACK_SIZE = 32 << 10 }; /* above a depth that has room, no check is needed */

static bool has_hook, lacks_buffers, is_in_seen_pause, has_stopped_for_exit;
static const char *stop_reason; /* why sampling has ended for good, or NULL */

static void remove_hook(void);

static bool check_lease(void)
{
    bool is_allowed = lease_allows_sample();
    if (!is_allowed)
        remove_hook();
    return is_allowed;
}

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
    ruby_allocations_stop(UNSEEN_COLLECTION);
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

static void on_new_object(VALUE data, const struct trace_arg *event)
{
    (void)data;
    VALUE object = ruby.rb_tracearg_object(event);
    if (!check_stack(event) || (survivors_may_be_behind && !catch_up(object)))
        return;
    /* A prediction raises the chance of a sample and lowers its weight alike, so a wrong prediction
     * does not bias the result. */
    int64_t slot_size = api_slot_size(object);
    int64_t size = slot_size + transient_predict(event, object);
    int64_t weight = sampler_weigh(size, recorder_options.sampling_interval);
    if (weight && check_lease())
        add_sample(event, object, (weight * slot_size + size / 2) / size);
}

static void remove_hook(void)
{
    if (!has_hook)
        return;
    has_hook = false;
    ruby.rb_remove_event_hook(on_new_object);
    buffers_stop();
    transient_forget_last();
}

void ruby_allocations_follow_collector(const struct trace_arg *event)
{
    /* A late recorder's at_exit handler runs before the program's, which may do all of its work. */
    if (has_stopped_for_exit)
        ring_stop_sampling("the program began to run its at_exit handlers");
    has_stopped_for_exit = false;
    if (!survivors_are_followed)
        return;
    if (event->event == EVENT_GC_END_MARK) {
        survivors_drop_dead();
        return;
    }
    buffers_follow_collector(event);
    is_in_seen_pause = event->event == EVENT_GC_ENTER;
    if (is_in_seen_pause && catch_up(0))
        transient_measure_last();
    if (!is_in_seen_pause && has_hook)
        check_lease();
}

void allocations_note_marking(void)
{
    if (!has_hook && !is_in_seen_pause && ruby.rb_during_gc())
        ruby_allocations_stop(UNSEEN_COLLECTION);
}

const char *ruby_allocations_refusal(void)
{
    return stop_reason ?: ruby_ractors_allow_sampling() ? NULL : "it has started a Ractor";
}

void ruby_allocations_start(void)
{
    if (has_hook || lease_has_ended() || ruby_allocations_refusal())
        return;
    if (!api_pages_match()) {
        ring_warn("--allocations was refused: this Ruby's pages are not those of a stock build.");
        return;
    }
    if (!survivors_are_followed)
        samples_prepare(recorder_options.sampling_interval);
    lacks_buffers = !buffers_start(); /* first, since it finishes a collection that is under way */
    if (!survivors_are_followed)
        survivors_start();
    has_hook = true;
    ruby_allocations_begin();
    api_add_hook(on_new_object, EVENT_NEWOBJ);
}

void ruby_allocations_begin(void)
{
    /* Under a lease, the ring says that sampling is on while the hook still waits to be added. */
    if (lease_exists() ? lease_has_ended() : !survivors_are_followed && !stop_reason)
        return;
    ring_start_sampling(recorder_options.sampling_interval,
                        lacks_buffers ? COVERAGE_OF_SLOTS : COVERAGE);
    samples_begin();
    if (stop_reason)
        ring_stop_sampling(stop_reason);
}

void ruby_allocations_stop(const char *reason)
{
    if (!survivors_are_followed)
        return;
    has_stopped_for_exit = !reason && has_hook && host_is_late;
    stop_reason = reason;
    remove_hook();
    survivors_stop();
    if (!reason)
        return;
    ring_stop_sampling(reason);
    lease_refuse(reason);
}
