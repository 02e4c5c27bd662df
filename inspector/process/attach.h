/* Gets a recorder going in a process that is running already. */
#pragma once

#include "core_reader/model/program.h"
#include "inspector/recorder/control.h"

struct attach_options {
    struct guest guest;
    int64_t patience_us; /* for each safe point */
    bool is_forced;
};

/* Loads the recorder unless it is there, and has it report to the drain. The process then has
 * a ring, which it has announced if that is new. */
struct error *attach_recorder(struct program *program, const struct attach_options *options);

/* Has the recorder, if there is one, no longer report to this drain. */
void attach_take_leave(struct target *target, const struct drain_address *drain);
