/* Reads OCaml's frame descriptors. For each call, ocamlopt records the frame's size, its live slots
 * and the source location. Stripping the program does not remove them. */
#pragma once

#include "core_reader/model/frame.h"
#include "core_reader/ocaml/ocaml.h"

struct descriptor {
    address at;
    uint16_t frame_size; /* with flags in its low bits */
    uint16_t live_count;
};

struct error *descriptor_read(struct target *target, address at, struct descriptor *descriptor);

/* Finds the runtime's hash table of descriptors, which moves when a plugin is loaded. */
struct error *descriptor_table_find(const struct ocaml *ocaml, struct descriptor_table *table);

/* Looks a return address up in ocaml->descriptors. */
struct error *descriptor_find(const struct ocaml *ocaml, address pc, struct descriptor *descriptor);

/* Appends a struct frame with the location of a call, and then of each call that it was inlined
 * into. If several allocations share the descriptor, `nth` chooses among them, in code order. */
struct error *descriptor_locations(struct target *target, const struct ocaml_version *version,
                                   address at, unsigned nth, GArray *locations);

/* The full name, interned, of the function that is `code`, from its unit's table of descriptors.
 * NULL if it makes no call and no allocation, or was compiled without -g. */
const char *descriptors_function_name(struct target *target, const struct ocaml_version *version,
                                      const struct symbol *table, struct range code);
