/* Frame descriptors: what the native compiler records of each call, even in a stripped program. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

struct descriptor {
    address at;
    uint16_t frame_size; /* with flags in its low bits */
    uint16_t live_count;
};

struct error *descriptor_read(struct target *target, address at, struct descriptor *descriptor);

/* The table moves when a plugin is loaded. */
struct error *descriptor_table_find(const struct ocaml *ocaml, struct descriptor_table *table);

/* By return address, in ocaml->descriptors. */
struct error *descriptor_find(const struct ocaml *ocaml, address pc, struct descriptor *descriptor);

struct source_place {
    char *function; /* "Stdlib__String.sub" */
    char *file;
    int line;
};

/* An empty array of struct source_place, which owns their strings. */
GArray *source_places_create(void);

/* Appends the place of a call, and then of each call that it was inlined into. Where several
 * allocations share the descriptor, `nth` chooses one, in the order of the code. */
struct error *descriptor_places(struct target *target, const struct ocaml_version *version,
                                address at, unsigned nth, GArray *places);
