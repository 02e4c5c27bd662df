/* Whether a thread is inside the collector, by its native stack. */
#pragma once

#include "core_reader/boehm/gc.h"

enum { MAX_NATIVE_FRAMES = 10000 };

/* "marking", "sweeping" or "major"; NULL outside a collection. `stack` is of struct native_frame.
 */
const char *phase_of(const struct gc *gc, const GArray *stack);

/* Whether the thread may be holding libgc's lock, which it also does in most callbacks. */
bool may_hold_lock(struct target *target, const GArray *stack);
