/* Records an inferior through breakpoints, where the recorder cannot be loaded. It runs the
 * recorder's own logic, on a ring in our memory, so the events are the same. That logic has static
 * variables, so only one inferior at a time can be followed. */
#pragma once

#include "core_reader/model/history.h"
#include "inspector/debugger/breakpoints.h"

struct breakpoint_recorder;

/* Without `keeps_history` it only adds up pauses, and takes no stacks. */
struct error *breakpoint_recorder_create(struct program *program, struct breakpoint_set *breakpoints, bool keeps_history,
                              struct breakpoint_recorder **recorder);

/* Its breakpoints are gone, since its process is. Its history stays, and another can be followed. */
void breakpoint_recorder_end(struct breakpoint_recorder *recorder);

void breakpoint_recorder_destroy(struct breakpoint_recorder *recorder);

/* Switches its breakpoints. What passes while they are off is not seen. */
void breakpoint_recorder_enable(struct breakpoint_recorder *recorder, bool is_on);

/* For any breakpoint, in the target's first thread. `user_stopped_ns` is all the time that the user has had the
 * program stopped, which is no part of any pause. */
struct error *breakpoint_recorder_hit(struct breakpoint_recorder *recorder, address at, int64_t user_stopped_ns);

/* NULL unless it keeps one. */
const struct history *breakpoint_recorder_history(const struct breakpoint_recorder *recorder);

int64_t breakpoint_recorder_pause_ns(const struct breakpoint_recorder *recorder);
