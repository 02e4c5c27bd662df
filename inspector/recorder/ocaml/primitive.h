/* Finds the primitive, such as Gc.compact, that the innermost OCaml frame has called. */
#pragma once

#include "inspector/recorder/ocaml/stack.h"

void primitive_init(void);

/* NULL if it is none of ocaml_primitives. `look_again` distrusts what the site did before. */
const struct ocaml_primitive *primitive_in_progress(const struct captured_stack *stack,
                                                    bool look_again);
