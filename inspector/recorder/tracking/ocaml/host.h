/* What a host provides for OCaml (see ../host.h): the stack of the thread that has the event. */
#pragma once

#include "core_reader/ocaml/cause.h"
#include "inspector/recorder/tracking/host.h"

/* A frame that repeats directly is kept once, so that the caller of a deep List.map is reached.
 * Returns false when the stack is full. */
static inline bool captured_stack_push(struct captured_stack *stack, uint64_t frame)
{
    if (stack->count >= RING_MAX_WORDS)
        return capture_last_deep(stack) == frame || capture_add_deep(stack, frame);
    return (stack->count && stack->frames[stack->count - 1] == frame) || capture_add(stack, frame);
}

void ocaml_host_capture_stack(struct captured_stack *stack);

/* Adds to the ring the ELF files that hold the code of a stack. */
void ocaml_host_add_modules(const struct captured_stack *stack);

/* The primitive, such as Gc.compact, that the innermost frame has called; NULL if that is not in
 * ocaml_primitives. With `ignore_cache`, an earlier NULL for the same call site is not reused. */
const struct ocaml_primitive *ocaml_host_find_primitive(const struct captured_stack *stack,
                                                        bool ignore_cache);
