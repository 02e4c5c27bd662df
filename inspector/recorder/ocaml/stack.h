/* The running thread's OCaml stack, while it is inside the collector. */
#pragma once

#include "core_reader/ocaml/cause.h"
#include "core_reader/ring.h"

struct captured_stack {
    size_t count;
    bool is_cut;
    bool is_at_safe_point; /* an allocation or a poll, where put-off work is done; not a C call */
    uint64_t frames[RING_MAX_FRAMES];
};

/* Looks up the runtime's tables. */
bool stack_init(void);

/* A frame that repeats directly is kept once, so that the caller of a deep List.map is reached. */
void stack_capture(struct captured_stack *stack);

/* Notes in the ring the files that hold the frames' code. */
void stack_add_modules(const struct captured_stack *stack);
