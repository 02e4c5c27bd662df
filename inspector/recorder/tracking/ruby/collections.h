/* Records Ruby's collections and pauses. A pause lasts from the GC_ENTER event to GC_EXIT, and the
 * change in the collector's state tells what it did. Ruby sends these events one at a time. */
#pragma once

#include "inspector/recorder/tracking/ruby/host.h"

/* The host keeps one of these for each thread. */
struct ruby_pause {
    unsigned ring_generation;
    int32_t id;
    struct pause_clock clock;
};

/* Leaves the first `count` collections out of the history. */
void ruby_collections_count_from(uint64_t count);

/* Call for each new ring. */
void ruby_collections_begin(void);

/* Call when the host starts to deliver events. */
void ruby_collections_attach(void);

/* Counts collections that had no event, if GC.count shows that there were any. */
void ruby_collections_catch_up(uint64_t count);

void ruby_enter_pause(struct ruby_pause *thread);

/* `context` is passed on to ruby_host_record_stack. Returns the cause of the collection that began
 * in this pause, or NULL if none did. */
const char *ruby_leave_pause(struct ruby_pause *thread, const void *context);
