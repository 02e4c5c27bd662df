/* Where GDB can stop a libgc program to see its collections. A collection marks in GC_stopped_mark
 * and ends in GC_finish_collection. An incremental collection may call the former several times. */
#pragma once

#include "core_reader/boehm/gc.h"
#include "core_reader/model/debugger_ops.h"

extern const struct debugger_ops boehm_debugger_ops;

/* The addresses of those two functions; 0 if not found. */
address boehm_marking_function(struct target *target);
address boehm_finishing_function(struct target *target);

/* Locates libgc's state on the first call, and reuses it afterwards. */
struct error *boehm_gc_at_stop(struct program *program, const struct gc **gc);

bool gc_is_incremental(const struct gc *gc);

/* Call these at the entry of GC_stopped_mark. `stack` is an array of struct native_frame. */
bool gc_starts_full(const struct gc *gc, const GArray *stack);
const char *gc_collection_cause(const struct gc *gc, const GArray *stack);
