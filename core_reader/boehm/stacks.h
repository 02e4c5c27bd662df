/* Whether a thread is inside the collector, by its native stack. */
#pragma once

#include "core_reader/boehm/gc.h"

enum { MAX_NATIVE_FRAMES = 10000 };

/* "marking", "sweeping" or "major"; NULL outside a collection. `stack` is of struct native_frame.
 */
const char *phase_of(const struct gc *gc, const GArray *stack);
