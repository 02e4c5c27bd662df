/* The running thread's OCaml stack, while it is inside the collector. */
#pragma once

#include "core_reader/model/ring.h"
#include "core_reader/ocaml/cause.h"

struct captured_stack {
    size_t count;
    bool is_cut;
    bool is_at_safe_point; /* an allocation or a poll, where put-off work is done; not a C call */
    uint64_t frames[RING_MAX_FRAMES];
};

/* A frame that repeats directly is kept once, so that the caller of a deep List.map is reached.
 * Returns false when the stack is full. */
static inline bool captured_stack_push(struct captured_stack *stack, uint64_t frame)
{
    if (stack->count && stack->frames[stack->count - 1] == frame)
        return true;
    stack->is_cut = stack->count == RING_MAX_FRAMES;
    if (!stack->is_cut)
        stack->frames[stack->count++] = frame;
    return !stack->is_cut;
}

/* Looks up the runtime's tables. */
bool stack_init(void);

void stack_capture(struct captured_stack *stack);

/* Notes in the ring the files that hold the frames' code. */
void stack_add_modules(const struct captured_stack *stack);
