/* A process may have one libgc in its executable and another as a shared library. The recorder
 * records only one of them, and warns when the other may be collecting too. */
#include "inspector/recorder/boehm/install.h"
#include "inspector/recorder/boehm/symbols.h"
#include "inspector/recorder/ring/writer.h"

#define LIBGC_MESSAGE "Too many root sets" /* a string that only libgc contains */

static bool has_stripped_copy;
static bool has_warned;
static event_callback *program_callback;

static void on_event_of_shared_copy(enum gc_event event)
{
    if (!has_warned && ring_is_open()) {
        has_warned = true;
        ring_warn("the program also collects with a shared libgc, and only the collections of the "
                  "libgc in its executable are recorded.");
    }
    if (program_callback)
        program_callback(event);
}

void second_copy_watch(void)
{
    if (!libgc.is_in_executable) {
        has_stripped_copy = executable_has_text(LIBGC_MESSAGE);
        return;
    }
    event_callback *(*get)(void) = libgc_shared_symbol("GC_get_on_collection_event");
    void (*set)(event_callback *) = libgc_shared_symbol("GC_set_on_collection_event");
    if (!get || !set || set == libgc.GC_set_on_collection_event)
        return;
    program_callback = get();
    set(on_event_of_shared_copy);
}

void second_copy_begin(void)
{
    has_warned = false;
    if (has_stripped_copy)
        ring_warn("the executable has a libgc of its own, whose collections cannot be recorded "
                  "without its symbols. These are those of the shared libgc.");
}
