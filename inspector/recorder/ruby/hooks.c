/* The recorder's event hooks in Ruby: one for pauses, and with --allocations one for objects. */
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/install.h"
#include "inspector/recorder/sampler.h"
#include "inspector/recorder/tracking/ruby/collections.h"

#include <errno.h>

#define COVERAGE                                                                                   \
    "The bytes are those of the objects' slots, without what long strings, arrays and hashes get " \
    "from malloc."

static const char *stop_reason; /* why sampling has ended, or NULL */
static bool is_in_pause, has_warned_of_enabling;
static THREAD_LOCAL struct ruby_pause thread;

static void check_no_gc(const char *cause)
{
    if (!cause || !recorder_options.wants_no_gc || has_warned_of_enabling)
        return;
    has_warned_of_enabling = strcmp(cause, "explicit") != 0;
    if (has_warned_of_enabling)
        ring_warn(NO_GC_WAS_UNDONE);
}

static void on_collector_event(VALUE data, const struct trace_arg *event)
{
    (void)data;
    int saved_errno = errno;
    bool was_in_pause = is_in_pause;
    is_in_pause = event->event == EVENT_GC_ENTER && (ring_is_open() || host_open_ring());
    if (is_in_pause)
        ruby_enter_pause(&thread);
    else if (was_in_pause && event->event == EVENT_GC_EXIT)
        check_no_gc(ruby_leave_pause(&thread, event->context));
    errno = saved_errno;
}

static void on_allocation(VALUE data, const struct trace_arg *event)
{
    (void)data;
    /* Ruby handles a stack overflow with a longjmp, and jumping out of a hook breaks the VM. Ruby's
     * code that calls the hook can overflow too, so the hook is removed while there is room. */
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
    if (ring_is_open() || host_open_ring())
        ring_charge_allocations(ruby_host_record_stack(event->context, ""),
                                &(struct ring_allocations){.samples = 1, .bytes = bytes});
    errno = saved_errno;
}

void ruby_hooks_add(void)
{
    ruby_collections_attach();
    api_add_hook(on_collector_event, EVENT_GC_ENTER | EVENT_GC_EXIT);
    if (recorder_options.sampling_interval)
        api_add_hook(on_allocation, EVENT_NEWOBJ);
}

void ruby_hooks_begin(void)
{
    ruby_collections_begin();
    has_warned_of_enabling = false;
    if (!recorder_options.sampling_interval)
        return;
    ring_start_sampling(recorder_options.sampling_interval, COVERAGE);
    if (stop_reason)
        ring_stop_sampling(stop_reason);
}

void ruby_pauses_stop(void)
{
    ruby.rb_remove_event_hook(on_collector_event);
}

void ruby_allocations_stop(const char *reason)
{
    if (!recorder_options.sampling_interval || stop_reason)
        return;
    stop_reason = reason;
    ruby.rb_remove_event_hook(on_allocation);
    ring_stop_sampling(reason);
}
