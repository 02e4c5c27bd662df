/* The control page, through which `gcwhy record -p` finds the recorder in a process and gives it
 * the drain's address. The page is a private mapping of a memfd, so /proc/PID/maps names it and a
 * forked child has its own copy. Any change to the layout needs a new CONTROL_VERSION. */
#pragma once

#include "inspector/recorder/recorder_message.h"

#include <stddef.h>

#define CONTROL_NAME "gcwhy-control"

enum { CONTROL_VERSION = 2 }; /* 1 ends before subscriber.wants_exit */

enum control_state {
    CONTROL_PREPARING,
    CONTROL_PREPARED, /* waiting for `activate` */
    CONTROL_ACTIVE,
    CONTROL_REFUSED,
};

/* A drain that receives the recorder's messages. */
struct subscriber {
    struct drain_address address;
    uint64_t wants_exit; /* 1 asks for NOTIFY_EXIT */
};

enum sampling_state {
    SAMPLING_OFF,
    SAMPLING_PREPARED, /* waiting for `start`, also after a lease has ended */
    SAMPLING_LEASED,
    SAMPLING_PERMANENT, /* the program was started with --allocations */
    SAMPLING_REFUSED,
};

#define SAMPLING_LEASE_NS INT64_C(5000000000)
enum { MAX_LEASES = 4 }; /* one for each gcwhy that samples the process at the same time */

/* How `record -p --allocations` starts sampling. For both functions, words[0] is the interval. */
struct control_sampling {
    uint64_t state;
    int64_t requested_interval;             /* as of the last `start` */
    int64_t deadlines_ns[MAX_LEASES];       /* on the monotonic clock; see lease.h */
    void (*prepare)(const uint64_t *words); /* takes locks, as dlopen does */
    /* Has the conditions of `activate`, whose words follow the interval. */
    void (*start)(const uint64_t *words, size_t count);
    char refusal[REFUSAL_SIZE];
};

struct control {
    uint32_t version;
    uint32_t state;
    /* Starts recording, or opens a forked child's ring. Takes no lock, and needs all other threads
     * to be stopped. `words` come from the reader's `activation_words` for the runtime. */
    void (*activate)(const uint64_t *words, size_t count);
    char refusal[REFUSAL_SIZE];
    struct subscriber subscriber;     /* the attached drain */
    struct control_sampling sampling; /* gcwhy writes only a deadline, and the subscriber */
};
