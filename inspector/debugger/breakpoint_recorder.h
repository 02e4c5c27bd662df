/* Records an inferior's collections through breakpoints, where the recorder library cannot be
 * loaded. It runs the library's tracking code on a ring in GDB's own memory, so the events are the
 * same. That code has static variables, so only one inferior can be recorded at a time. */
#pragma once

#include "core_reader/model/history.h"
#include "inspector/debugger/breakpoints.h"

struct breakpoint_recorder;

/* Without `keeps_history`, the recorder only adds up pause times, and captures no stacks. */
struct error *breakpoint_recorder_create(struct program *program,
                                         struct breakpoint_set *breakpoints, bool keeps_history,
                                         struct breakpoint_recorder **recorder);

/* Call when the process has ended. The history is kept, and another inferior can be recorded. */
void breakpoint_recorder_end(struct breakpoint_recorder *recorder);

void breakpoint_recorder_destroy(struct breakpoint_recorder *recorder);

/* Enables or disables the breakpoints. Collections are not seen while they are disabled. */
void breakpoint_recorder_enable(struct breakpoint_recorder *recorder, bool is_on);

/* Call at every hit, with the stopped thread as the target's first. `user_stopped_ns` is the total
 * time for which the user has kept the program stopped; that time is left out of pauses. */
struct error *breakpoint_recorder_hit(struct breakpoint_recorder *recorder, address at,
                                      int64_t user_stopped_ns);

/* NULL without `keeps_history`. */
const struct history *breakpoint_recorder_history(const struct breakpoint_recorder *recorder);

int64_t breakpoint_recorder_pause_ns(const struct breakpoint_recorder *recorder);
