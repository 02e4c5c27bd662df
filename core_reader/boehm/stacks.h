/* Recognises libgc's frames on a native stack, to tell whether a thread is collecting, and why.
 * Each `stack` here is an array of struct native_frame. */
#pragma once

#include "core_reader/boehm/gc.h"

#define MARKING_MESSAGE "\n--> Marking for"
#define FINISHING_MESSAGE "Bytes recovered before"

enum { MAX_NATIVE_FRAMES = 10000 };

/* Returns "marking", "sweeping" or "major"; NULL outside a collection. */
const char *phase_of(const struct gc *gc, const GArray *stack);

/* Whether the thread may hold libgc's allocation lock, which most callbacks run under too. */
bool may_hold_lock(struct target *target, const GArray *stack);

/* Whether the innermost function was called by GC_try_to_collect_inner (a full collection). */
bool is_in_full_collection(const struct gc *gc, const GArray *stack);

bool is_explicit_entry(const char *function);

/* Appends the call into libgc and its callers, without libgc's inner frames. */
void name_callers_of_collector(const struct gc *gc, const GArray *stack, GArray *frames);

/* Operations of struct runtime, which passes each target as a void pointer. The first says whether
 * a return address is in libgc or the recorder. The second appends the libgc function called at
 * `caller`, and any function that reached libgc by a tail call. Either address may be 0. */
bool is_collector_frame(void *target, address pc);
void name_entry(void *target, address outermost, void *callers_target, address caller,
                GArray *frames);
