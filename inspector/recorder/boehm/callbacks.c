/* libgc holds only one callback of each kind. The recorder installs its own callbacks, intercepts
 * libgc's setters and getters, and forwards each event to the callback that the program has set. */
#include "inspector/recorder/arch/redirect.h"
#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/boehm/install.h"
#include "inspector/recorder/imports.h"
#include "inspector/recorder/recorder.h"
#include "inspector/recorder/samples.h"

static struct {
    event_callback *on_event;
    start_callback *on_start;
    roots_callback *has_roots;
} program;

static THREAD_LOCAL struct boehm_pause thread;

/* Needs libgc's lock. libgc has already freed the blocks that have no marked object. */
static uintptr_t keep_if_marked(uintptr_t object, struct sample *sample)
{
    (void)sample;
    const void *base = libgc.GC_base((const void *)object);
    return base && libgc.GC_is_marked(base) ? object : 0;
}

/* The time in the program's own callback counts as part of the pause. */
static void on_event(enum gc_event event)
{
    boehm_before_event(&thread, event);
    event_callback *callback = LOAD(program.on_event);
    if (callback)
        callback(event);
    if (event == EVENT_RECLAIM_END) {
        samples_update(keep_if_marked);
        boehm_allocations_check();
    }
    boehm_after_event(&thread, event);
}

static void on_start(void)
{
    boehm_full_collection_starts(&thread);
    start_callback *callback = LOAD(program.on_start);
    if (callback)
        callback();
}

/* libgc collects less often the more static data it scans, so the recorder's data is left out. */
static int has_roots(const char *module, void *start, size_t size)
{
    roots_callback *callback = LOAD(program.has_roots);
    if ((uintptr_t)&program - (uintptr_t)start < size)
        return false;
    return callback ? callback(module, start, size) : true;
}

static void set_on_event(event_callback *callback)
{
    STORE(program.on_event, callback);
}

static event_callback *get_on_event(void)
{
    return LOAD(program.on_event);
}

static void set_on_start(start_callback *callback)
{
    STORE(program.on_start, callback);
}

static start_callback *get_on_start(void)
{
    return LOAD(program.on_start);
}

static void set_has_roots(roots_callback *callback)
{
    STORE(program.has_roots, callback);
}

/* If libgc's code cannot be patched, or may be running, only the loaded modules' imports change. A
 * later plugin can then replace the callback, and the missed collections count as unseen. */
#define TAKE_OVER(function, replacement)                                                           \
    (void)((!host_is_late && redirect_function(libgc.function, replacement)) ||                    \
           imports_replace(NULL, #function, replacement))

/* libgc has no getter for this callback, so its variable is found in the setter's code. */
static void hide_own_data(void)
{
    const void *setter = libgc.GC_register_has_static_roots_callback;
    roots_callback **variable = setter ? libgc_operand(setter, OP_STORE) : NULL;
    if (!variable)
        return;
    program.has_roots = *variable;
    libgc.GC_register_has_static_roots_callback(has_roots);
    TAKE_OVER(GC_register_has_static_roots_callback, set_has_roots);
}

void callbacks_install(void)
{
    program.on_event = libgc.GC_get_on_collection_event();
    program.on_start = libgc.GC_get_start_callback();
    libgc.GC_set_on_collection_event(on_event);
    libgc.GC_set_start_callback(on_start);
    TAKE_OVER(GC_set_on_collection_event, set_on_event);
    TAKE_OVER(GC_get_on_collection_event, get_on_event);
    TAKE_OVER(GC_set_start_callback, set_on_start);
    TAKE_OVER(GC_get_start_callback, get_on_start);
    hide_own_data();
}
