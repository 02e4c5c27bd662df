/* Detects a program's first Ractor before it runs, since in some versions a Ractor hides events or
 * crashes while hooks are set. Ruby has no event for Ractor.new. Up to 3.2 that method starts a
 * collection, which a hook sees. From 3.3 it calls pthread_create, which is wrapped. */
#include "inspector/recorder/imports.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/ruby/install.h"

#include <pthread.h>

static bool is_watching, has_ractors;

static bool crashes_hooks(void)
{
    return ruby.layout->ractors == RACTORS_CRASH_HOOKS;
}

static bool is_in_ractor_new(void)
{
    VALUE frame;
    return ruby.rb_profile_frames(0, 1, &frame, NULL) == 1 &&
           api_string_is(ruby.rb_profile_frame_label(frame), "new") &&
           api_string_is(ruby.rb_profile_frame_path(frame), "<internal:ractor>");
}

static ruby_hook on_pause_end;

static void look_for_ractor(void)
{
    if (!is_in_ractor_new())
        return;
    if (!ring_is_open())
        host_open_ring(); /* a forked child may get no later chance */
    is_watching = false;
    has_ractors = true;
    ruby_ractors_begin();
    ruby_allocations_stop("the program started a Ractor, with which this Ruby's allocation hook "
                          "is not safe or not complete");
    if (crashes_hooks()) {
        ruby_pauses_stop();
        ruby.rb_remove_event_hook(on_pause_end);
    }
}

static void on_pause_end(VALUE data, const struct trace_arg *event)
{
    (void)data;
    (void)event;
    if (is_watching)
        look_for_ractor();
}

static __typeof__(pthread_create) *real_pthread_create; /* looked up at run time: see old_libc.h */

static int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*start)(void *), void *argument)
{
    if (is_watching && ruby.ruby_thread_has_gvl_p())
        look_for_ractor();
    return real_pthread_create(thread, attributes, start, argument);
}

void ruby_ractors_install(void)
{
    real_pthread_create = host_symbol("pthread_create");
    if (ruby.layout->ractors != RACTORS_SHARE_HOOKS)
        imports_replace(ruby.rb_gc_count, "pthread_create", wrap_pthread_create);
}

bool ruby_ractors_allow_hooks(void)
{
    return !crashes_hooks() || !host_is_late ||
           (ruby.ruby_single_main_ractor && *ruby.ruby_single_main_ractor);
}

bool ruby_ractors_allow_sampling(void)
{
    return !has_ractors;
}

void ruby_ractors_attach(void)
{
    is_watching = ruby.layout->ractors != RACTORS_SHARE_HOOKS;
    if (crashes_hooks())
        api_add_hook(on_pause_end, EVENT_GC_EXIT);
}

void ruby_ractors_detach(void)
{
    is_watching = false;
}

void ruby_ractors_begin(void)
{
    if (has_ractors)
        ring_warn(crashes_hooks()
                      ? "the program started a Ractor, which can crash this Ruby while it has "
                        "hooks, so later collections were not recorded."
                      : "the program started a Ractor, and from then on this Ruby hides some or "
                        "all collections and pauses from the recorder.");
}
