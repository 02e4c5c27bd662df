/* The recorder's event hook for Ruby's pauses. */
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/install.h"
#include "inspector/recorder/tracking/ruby/collections.h"

#include <errno.h>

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
    /* Sampling shares this hook, since Ruby walks its list of hooks for each new object. */
    ruby_allocations_follow_collector(event);
    if (event->event == EVENT_GC_END_MARK)
        return;
    int saved_errno = errno;
    bool was_in_pause = is_in_pause;
    is_in_pause = event->event == EVENT_GC_ENTER && (ring_is_open() || host_open_ring());
    if (is_in_pause)
        ruby_enter_pause(&thread);
    else if (was_in_pause && event->event == EVENT_GC_EXIT)
        check_no_gc(ruby_leave_pause(&thread, event->context));
    errno = saved_errno;
}

void ruby_hooks_add(void)
{
    ruby_collections_attach();
    api_add_hook(on_collector_event, EVENT_GC_ENTER | EVENT_GC_END_MARK | EVENT_GC_EXIT);
}

void ruby_hooks_begin(void)
{
    ruby_collections_begin();
    has_warned_of_enabling = false;
}

void ruby_pauses_stop(void)
{
    ruby.rb_remove_event_hook(on_collector_event);
}
