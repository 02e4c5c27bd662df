/* Loads the recorder into a process that is running already, and activates it. */
#pragma once

#include "core_reader/model/program.h"
#include "inspector/recorder/control.h"

struct attach_options {
    struct subscriber subscriber;
    int64_t timeout_us; /* how long to wait for each safe point */
    bool is_forced;
};

/* Loads the recorder unless the process has it, and points it at the drain. Afterwards the process
 * has a ring. If the ring is new, its descriptor has been sent to the drain. If this call
 * starts the recorder, it sets *earlier_collections to the number that came before. */
struct error *attach_recorder(struct program *program, const struct attach_options *options,
                              int64_t *earlier_collections);

/* Tells the process's recorder, if it has one, to stop reporting to this drain. */
void attach_disconnect(struct target *target, const struct drain_address *drain);
