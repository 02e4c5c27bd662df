/* Hooks can be added only to a VM that runs, so the recorder wraps the calls that start one. */
#include "inspector/recorder/recorder.h"

#include "core_reader/ruby/conventions.h"
#include "inspector/recorder/announce.h"
#include "inspector/recorder/imports.h"
#include "inspector/recorder/redirect.h"
#include "inspector/recorder/ruby/allocations.h"
#include "inspector/recorder/ruby/collections.h"
#include "inspector/recorder/ruby/ractors.h"
#include "inspector/recorder/ruby/stack.h"

#include <errno.h>

static bool was_tried;

/* As the first at_exit handler, it runs last. Ruby then drops all hooks and takes the VM apart. */
static void at_exit(VALUE data)
{
    (void)data;
    int saved_errno = errno;
    ruby_ractors_detach();
    ruby_collections_settle();
    recorder_finish();
    errno = saved_errno;
}

static void attach(void)
{
    if (was_tried)
        return;
    was_tried = true;
    if (!api_prepare()) {
        ring_warn("the recorder could not use this Ruby's hooks, so it saw no collection.");
        return;
    }
    ruby_ractors_attach();
    ruby_collections_attach();
    ruby_allocations_attach();
    ruby.rb_set_end_proc(at_exit, ruby.series->nil);
    if (recorder_options.wants_no_gc)
        ruby.rb_gc_disable();
}

static int wrap_setup(void)
{
    int failure = ruby.ruby_setup();
    if (!failure)
        attach();
    return failure;
}

/* It calls ruby_setup, but not in every build through the table. */
static void wrap_init(void)
{
    ruby.ruby_init();
    attach();
}

/* A Ruby that is linked statically calls itself directly. */
static bool wrap_start(void)
{
    size_t imports = imports_replace(NULL, "ruby_init", wrap_init) +
                     imports_replace(NULL, "ruby_setup", wrap_setup);
    return imports > 0 || redirect_calls(&(struct redirection){ruby.ruby_setup, wrap_setup}, 1);
}

static bool install(struct ring_identity *identity)
{
    if (!api_find())
        return false;
    if (*ruby.rb_cObject) {
        announce_refusal("a library started Ruby in it before the recorder was ready");
        return false;
    }
    if (!wrap_start()) {
        announce_refusal("its Ruby is linked statically, and the call that starts it could not be "
                         "patched; a Ruby configured with --enable-shared needs no patch");
        return false;
    }
    ruby_ractors_install();
    *identity = (struct ring_identity){.runtime = "ruby",
                                       .runtime_version = ruby.version,
                                       .mode = RUBY_MODE,
                                       .flags = RING_FRAMES_ARE_NAMED};
    return true;
}

static void begin(void)
{
    recorder_warn_of(&RUBY_OBSTACLES);
    ruby_stack_forget_frames();
    ruby_collections_begin();
    ruby_allocations_begin();
    ruby_ractors_begin();
}

static void finish(void)
{
    if (!was_tried && *ruby.rb_cObject)
        ring_warn("Ruby was started by a call that the recorder missed, so it saw no collection.");
}

const struct runtime_recorder ruby_recorder = {install, begin, finish};
