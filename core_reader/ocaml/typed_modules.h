/* The names and types of the top-level values of a program, if its build files can be read. */
#pragma once

#include "core_reader/model/snapshot.h"
#include "core_reader/ocaml/instances.h"

struct typed_value {
    const char *name; /* "Shop.Orders.C" */
    address slot;     /* a field of its compilation unit's block */
    const struct source_type *type;
};

struct typed_modules {
    GArray *values;      /* of struct typed_value; empty without build files */
    GHashTable *by_slot; /* the same values */
    const char *warning; /* says which build files are from another build; or NULL */
    const char *note;    /* says how to get more names; or NULL */
    struct instances *table;
    json_t *answer;
};

/* Reads the build files at the first call, which may take seconds. The program owns the result. */
const struct typed_modules *typed_modules_of(struct ocaml *ocaml);
void typed_modules_destroy(struct typed_modules *modules);

/* The type by which to read a block: it looks through unboxed types, and through a lazy type whose
 * value stands in its place. NULL if the block cannot be of that type. */
const struct source_type *typed_block_check(const struct source_type *type,
                                            const unaligned_word *fields, uint64_t readable_fields,
                                            const struct source_constructor **constructor);
