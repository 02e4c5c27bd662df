/* Loads the recorder into a process that is running already, and activates it. */
#pragma once

#include "core_reader/model/program.h"
#include "inspector/process/leases.h"
#include "inspector/recorder/control.h"

struct attach_options {
    struct subscriber subscriber;
    int64_t timeout_us; /* how long to wait for each safe point */
    bool is_forced;
    int64_t sampling_interval; /* as in struct recorder_options */
    struct leases *leases;     /* NULL without sampling */
};

/* The address of the recorder's control page, or 0 if the process has no recorder. */
address attach_find_control(struct target *target);

/* Loads the recorder unless the process has it, and points it at the drain. Afterwards the process
 * has a ring. If the ring is new, its descriptor has been sent to the drain. If this call
 * starts the recorder, it sets *earlier_collections to the number that came before. */
struct error *attach_recorder(struct program *program, const struct attach_options *options,
                              int64_t *earlier_collections);

/* Refuses a program that cannot be sampled, as far as that shows without a recorder in it. */
struct error *attach_check_sampling(struct program *program);

/* Makes the process's recorder sample allocations for as long as the options' leases last. */
struct error *attach_sampling(struct program *program, const struct attach_options *options);

/* Tells the process's recorder, if it has one, to stop reporting to this drain. */
void attach_disconnect(struct target *target, const struct drain_address *drain);
