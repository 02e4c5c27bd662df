/* Names the place where a program calls libgc. */
#pragma once

#include "core_reader/target/target.h"

/* Whether a return address is in libgc, or in the recorder that it calls. */
bool is_collector_frame(struct target *target, address pc);

/* Appends the function of libgc's that the program called at `caller`, and one of its own that has
 * left the stack by a tail call. Either address may be 0. `outermost` is libgc's last frame. */
void name_entry(struct target *target, address outermost, struct target *callers_target,
                address caller, GArray *frames);
