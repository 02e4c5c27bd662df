/* The debug events of a bytecode executable, which `ocamlc -g` leaves in its DBUG section. */
#pragma once

#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/layout.h"

struct bytecode;

struct bytecode_event {
    uint64_t offset; /* in the code, in bytes */
    const char *function, *file;
    int line;
};

/* Finds the file that the target runs, and checks that it is still the same. */
struct error *bytecode_open(struct target *target, const struct ocaml_version *version,
                            const struct recorded_file *script, struct bytecode **bytecode);
void bytecode_destroy(struct bytecode *bytecode);
DEFINE_CLEANUP(bytecode)

/* The event at an offset, or else the one before it in its unit, or after a function's entry.
 * NULL in a unit without events. */
const struct bytecode_event *bytecode_find(struct bytecode *bytecode, uint64_t offset,
                                           bool is_entry);

/* From an index of caml_global_data to its unit's name. Empty if the file cannot be read. */
GHashTable *bytecode_global_names(struct target *target, const struct ocaml_version *version);
