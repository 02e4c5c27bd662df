/* Maps offsets in an OCaml bytecode program to functions and source lines. It reads the debug
 * events that `ocamlc -g` leaves in the executable's DBUG section. */
#pragma once

#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/layout.h"

struct bytecode;

struct bytecode_event {
    uint64_t offset; /* in the code, in bytes */
    const char *function, *file;
    int line;
    bool starts_function;
};

/* The functions that have the name of a given one, which is among them. */
struct namesakes {
    unsigned count;
    unsigned on_its_line;
    unsigned position; /* among those on its line, from 1, in the order of their code */
};

/* Opens the bytecode file that the target runs, and checks that the file has not changed. */
struct error *bytecode_open(struct target *target, const struct ocaml_version *version,
                            const struct recorded_file *script, struct bytecode **bytecode);
void bytecode_destroy(struct bytecode *bytecode);
DEFINE_CLEANUP(bytecode)

/* The event at or before an offset; with `is_entry`, the first event of the function that starts
 * there. NULL in a compilation unit without events. */
const struct bytecode_event *bytecode_find(struct bytecode *bytecode, uint64_t offset,
                                           bool is_entry);

/* For the function that starts at an offset. All 0 if it has no event. */
struct namesakes bytecode_namesakes(struct bytecode *bytecode, uint64_t offset);

/* Maps an index of caml_global_data to its module's name. Empty if the file cannot be read. */
GHashTable *bytecode_global_names(struct target *target, const struct ocaml_version *version);
