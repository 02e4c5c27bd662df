/* Prints a value as OCaml's toplevel would, as far as that is possible without its type. */
#pragma once

#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/world.h"

struct error *print_value(const struct world *world, struct shown_value *value);

/* Does nothing if the block is no string. */
struct error *read_string(struct target *target, address block, size_t limit, GString *text,
                          int64_t *length);
