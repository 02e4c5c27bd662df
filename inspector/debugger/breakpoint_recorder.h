/* Records an inferior through breakpoints, where the recorder cannot be loaded. It runs the
 * recorder's own logic, on a ring in our memory, so the events are the same. That logic has static
 * variables, so only one inferior at a time can be followed. */
#pragma once

#include "core_reader/model/history.h"
#include "inspector/debugger/traps.h"

struct follower;

/* Without `keeps_history` it only adds up pauses, and takes no stacks. */
struct error *follower_create(struct program *program, struct traps *traps, bool keeps_history,
                              struct follower **follower);

/* Its traps are gone, since its process is. Its history stays, and another can be followed. */
void follower_retire(struct follower *follower);

void follower_destroy(struct follower *follower);

/* Switches its traps. What passes while they are off is not seen. */
void follower_turn(struct follower *follower, bool is_on);

/* For any trap, in the target's first thread. `held_ns` is all the time that the user has had the
 * program stopped, which is no part of any pause. */
struct error *follower_hit(struct follower *follower, address at, int64_t held_ns);

/* NULL unless it keeps one. */
const struct history *follower_history(const struct follower *follower);

int64_t follower_pause_ns(const struct follower *follower);
