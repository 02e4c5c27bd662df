/* A page by which `gcwhy record -p` finds a recorder in a process, and tells it where to report.
 * It is a private mapping of a memfd: its name is in /proc/PID/maps even when the recorder's file
 * has been replaced, and a forked child has a copy. Any change needs a new CONTROL_VERSION. */
#pragma once

#include "inspector/recorder/announcement.h"

#include <stddef.h>

#define CONTROL_NAME "gcwhy-control"

enum { CONTROL_VERSION = 2 }; /* 1 lacks guest.wants_exit */

enum control_state {
    CONTROL_PREPARING,
    CONTROL_PREPARED, /* it waits for `activate` */
    CONTROL_ACTIVE,
    CONTROL_REFUSED,
};

/* The `gcwhy record -p` that is attached, if there is one. */
struct guest {
    struct drain_address address;
    uint64_t wants_exit; /* 1 asks for ANNOUNCE_EXIT */
};

struct control {
    uint32_t version;
    uint32_t state;
    /* Starts recording, or gives a forked child its ring. It takes no lock, and expects all other
     * threads to be stopped. The words are runtime.h's `activation_words`. */
    void (*activate)(const uint64_t *words, size_t count);
    char refusal[ANNOUNCEMENT_REASON_SIZE];
    struct guest guest; /* all that gcwhy writes here */
};
