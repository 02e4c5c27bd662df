#include "inspector/recorder/ruby/allocations.h"

#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/stack.h"
#include "inspector/recorder/sampler.h"

#include <errno.h>

#define COVERAGE                                                                                   \
    "The bytes are those of the objects' slots, without what long strings, arrays and hashes get " \
    "from malloc."

static const char *stop_reason;

static void on_allocation(VALUE data, const struct trace_arg *event)
{
    (void)data;
    /* Ruby turns an overflow into a jump, and one out of a hook leaves the VM broken. Its own calls
     * on the way here can overflow too, so the hook has to go while there is still room. */
    if (ruby.ruby_stack_check()) {
        ruby_allocations_stop("the program came close to a stack overflow, which Ruby does not "
                              "survive in an allocation hook");
        return;
    }
    int64_t size = api_slot_size(ruby.rb_tracearg_object(event));
    int64_t bytes = sampler_weigh(size, recorder_options.sampling_interval);
    if (!bytes)
        return;
    int saved_errno = errno;
    if (ring_is_open() || recorder_restart())
        ring_charge_allocations(ruby_stack_record(event, ""),
                                &(struct ring_allocations){.samples = 1, .bytes = bytes});
    errno = saved_errno;
}

void ruby_allocations_attach(void)
{
    if (recorder_options.sampling_interval)
        api_add_hook(on_allocation, EVENT_NEWOBJ);
}

void ruby_allocations_begin(void)
{
    if (!recorder_options.sampling_interval)
        return;
    ring_start_sampling(recorder_options.sampling_interval, COVERAGE);
    if (stop_reason)
        ring_stop_sampling(stop_reason);
}

void ruby_allocations_stop(const char *reason)
{
    if (!recorder_options.sampling_interval || stop_reason)
        return;
    stop_reason = reason;
    ruby.rb_remove_event_hook(on_allocation);
    ring_stop_sampling(reason);
}
