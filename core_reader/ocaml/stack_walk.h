/* Walks an OCaml stack from its innermost frame, through callbacks and parent fibers. */
#pragma once

#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/world.h"

struct walked_frame {
    uint64_t word; /* as ocaml_frame makes it */
    address sp;
    struct descriptor descriptor; /* native code */
};

/* An error from the visitor ends the walk. */
typedef struct error *frame_visitor(void *context, const struct walked_frame *frame);

/* top->running_frame is not visited. */
struct error *stack_walk(const struct ocaml *ocaml, const struct stack_top *top,
                         frame_visitor *visit, void *context);
