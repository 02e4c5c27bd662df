/* The recorder's entry points for Ruby. Only a thread that holds the lock of a running VM can add
 * hooks. So the recorder wraps the calls that start the VM, or if late registers a postponed
 * job. */
#include "inspector/recorder/ruby/install.h"

#include "core_reader/ruby/conventions.h"
#include "inspector/recorder/arch/redirect.h"
#include "inspector/recorder/imports.h"
#include "inspector/recorder/notify.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/tracking/ruby/collections.h"

#include <errno.h>

#define JOB_WAS_REFUSED "its Ruby did not take the job that adds the hooks"

static bool was_tried;
static bool awaits_at_exit;

/* A preloaded recorder's at_exit handler runs last, just before Ruby shuts the VM down. A late
 * recorder's handler runs before most of the program's, so recording must go on after it. */
static void at_exit(VALUE data)
{
    (void)data;
    int saved_errno = errno;
    awaits_at_exit = false;
    ruby_collections_catch_up(ruby.rb_gc_count());
    recorder_save_figures(ruby_gather_figures);
    if (host_is_late) {
        notify_exit();
    } else {
        ruby_ractors_detach();
        recorder_finish();
    }
    ruby_allocations_stop(NULL); /* Ruby is about to free all objects, live or not */
    errno = saved_errno;
}

static void attach(void)
{
    if (was_tried)
        return;
    was_tried = true;
    if (!ruby_ractors_allow_hooks()) {
        host_refuse("it has started a Ractor, which can crash this Ruby while it has hooks");
        return;
    }
    if (!api_prepare()) {
        ring_warn("the recorder could not use this Ruby's hooks, so it saw no collection.");
        return;
    }
    ruby_ractors_attach();
    ruby_hooks_add();
    if (recorder_options.sampling_interval)
        ruby_allocations_start();
    ruby.rb_set_end_proc(at_exit, ruby.layout->value.nil);
    awaits_at_exit = true;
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

/* ruby_init calls ruby_setup, but in some builds not through the global offset table. */
static void wrap_init(void)
{
    ruby.ruby_init();
    attach();
}

/* A statically linked Ruby calls ruby_setup directly, so its code must be patched. */
static bool wrap_start(void)
{
    size_t imports = imports_replace(NULL, "ruby_init", wrap_init) +
                     imports_replace(NULL, "ruby_setup", wrap_setup);
    struct redirection setup = {ruby.ruby_setup, wrap_setup};
    return imports > 0 ||
           (redirect_plan(FOR_PAUSES, &setup, 1, NO_CODE) && redirect_as_planned(FOR_PAUSES));
}

static bool prepare_early(void)
{
    if (*ruby.rb_cObject) {
        host_refuse("a library started Ruby in it before the recorder was ready");
        return false;
    }
    if (!wrap_start()) {
        host_refuse("its Ruby is linked statically, and the call that starts it could not be "
                    "patched; a Ruby configured with --enable-shared needs no patch");
        return false;
    }
    return true;
}

static void attach_as_job(void *data)
{
    (void)data;
    int saved_errno = errno;
    if (!was_tried)
        attach();
    else if (awaits_at_exit && recorder_options.sampling_interval)
        ruby_allocations_start();
    errno = saved_errno;
}

static bool register_job(void)
{
    return ruby.rb_postponed_job_register_one &&
           ruby.rb_postponed_job_register_one(0, attach_as_job, NULL);
}

/* Ruby notified only one thread of the postponed job, and that thread may sleep for ever. */
static void announce_job(const uint64_t *contexts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        api_flag_postponed_jobs(contexts[i]);
}

static bool prepare_late(void)
{
    if (register_job())
        return true;
    host_refuse(JOB_WAS_REFUSED);
    return false;
}

static bool prepare(struct ring_identity *identity)
{
    if (!api_find() || !(host_is_late ? prepare_late() : prepare_early()))
        return false;
    ruby_ractors_install();
    *identity = (struct ring_identity){
        .runtime_version = ruby.version, .mode = RUBY_MODE, .flags = RING_FRAMES_ARE_NAMED};
    return true;
}

static bool activate(struct ring_identity *identity, const uint64_t *contexts, size_t count)
{
    (void)identity;
    if (host_is_late)
        ruby_collections_count_from(ruby.rb_gc_count());
    if (!was_tried)
        announce_job(contexts, count);
    return true;
}

static const char *start_sampling(const uint64_t *contexts, size_t count)
{
    if (ruby_allocations_refusal())
        return ruby_allocations_refusal();
    if (!host_is_late && !was_tried) /* the VM has not started, and `attach` will follow */
        return NULL;
    if (was_tried && !awaits_at_exit)
        return "its Ruby is ending, or takes no hooks";
    if (!register_job())
        return JOB_WAS_REFUSED;
    announce_job(contexts, count);
    ruby_allocations_begin();
    return NULL;
}

static void begin(void)
{
    recorder_warn_of_unsupported(&RUBY_UNSUPPORTED_OPTIONS);
    ruby_host_forget_frames();
    ruby_hooks_begin();
    ruby_allocations_begin();
    ruby_ractors_begin();
}

static void finish(void)
{
    /* An embedding program or an extension has called exit() directly, so the VM is intact. */
    if (awaits_at_exit && ruby.ruby_thread_has_gvl_p())
        recorder_save_figures(ruby_gather_figures);
    if (!was_tried && !host_is_late && *ruby.rb_cObject)
        ring_warn("Ruby was started by a call that the recorder missed, so it saw no collection.");
}

const struct runtime_recorder ruby_recorder = {
    "ruby", "ruby_api_version",       prepare,       activate, begin,
    finish, ruby_allocations_refusal, start_sampling};
