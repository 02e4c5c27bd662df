/* Where a debugger stops libgc. Each collection marks in one function, which also stops the world,
 * and ends in another. One that is incremental may enter the first several times. */
#pragma once

#include "core_reader/boehm/gc.h"
#include "core_reader/model/debugger_ops.h"

extern const struct debugger_ops boehm_debugger_ops;

/* 0 if it is not found. */
address boehm_marking_function(struct target *target);
address boehm_finishing_function(struct target *target);

/* The state, located once. */
struct error *boehm_gc_at_stop(struct program *program, const struct gc **gc);

bool gc_is_incremental(const struct gc *gc);

/* As the marking function is entered. `stack` is of struct native_frame. */
bool gc_starts_full(const struct gc *gc, const GArray *stack);
const char *gc_cause_of_start(const struct gc *gc, const GArray *stack);
