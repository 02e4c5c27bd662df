/* Walks an OCaml stack from its innermost frame, through callbacks and parent fibers. */
#pragma once

#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/mutators.h"

/* An error from either function ends the walk. */
struct stack_visitor {
    void *context;
    struct error *(*frame)(void *context, uint64_t word); /* a frame word: see layout.h */
    /* Called after `frame` for each of the frame's slots that may hold a value. May be NULL. */
    struct error *(*slot)(void *context, address slot);
};

/* Skips stack_context.running_frame. */
struct error *stack_walk(const struct ocaml *ocaml, const struct stack_context *context,
                         const struct stack_visitor *visitor);
