/* Reads the recorder's table of sampled objects, which tells where a heap's objects were allocated.
 */
#pragma once

#include "core_reader/model/history.h"

/* Fills the allocations of the snapshot's heap, if its parts ask for them and the program has
 * samples. `reader` is NULL, or a reader of the program's ring that will not be used again. A table
 * that is damaged, missing or full becomes a warning, and so does sampling that has stopped.
 *
 * Allocations that the runtime has traced itself are exact, so they stay, and the samples are left
 * out. Only samples that stand for more than twice as much memory replace them. */
void sampled_objects_add(struct snapshot *snapshot, struct program *program,
                         struct history_reader *reader);
