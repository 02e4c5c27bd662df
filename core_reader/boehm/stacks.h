/* Whether a thread is inside the collector, by its native stack. */
#pragma once

#include "core_reader/boehm/gc.h"

#define MARKING_MESSAGE "\n--> Marking for"
#define FINISHING_MESSAGE "Bytes recovered before"

enum { MAX_NATIVE_FRAMES = 10000 };

/* "marking", "sweeping" or "major"; NULL outside a collection. `stack` is of struct native_frame.
 */
const char *phase_of(const struct gc *gc, const GArray *stack);

/* Whether the thread may be holding libgc's lock, which it also does in most callbacks. */
bool may_hold_lock(struct target *target, const GArray *stack);

/* Whether the innermost function was called by the one that does all of a collection at once. */
bool is_in_whole_collection(const struct gc *gc, const GArray *stack);

bool is_explicit_entry(const char *function);

/* Appends the frames as a history has them: the call into libgc, and all outside it. */
void name_callers_of_collector(const struct gc *gc, const GArray *stack, GArray *frames);
