/* Reads single blocks of an OCaml program, and checks them against their source types. */
#pragma once

#include "core_reader/ocaml/source_types.h"

enum { FIRST_FIELDS = 24 };

struct block {
    address at;
    uint64_t count;
    unsigned tag;
    uint64_t words[1 + FIRST_FIELDS]; /* the header and the first fields */
};

bool read_block(struct target *target, address at, struct block *block);

/* Reads the whole closure for an infix pointer. */
bool read_whole_block(struct target *target, address at, struct block *block);

/* A value and the type that it is supposed to have. */
struct typed_word {
    uint64_t word;
    const struct source_type *type;
    bool is_flat; /* the word is a float from a flat array or record */
};

/* A value that fits its type. */
struct checked_value {
    struct block block; /* all zero for an integer */
    const struct source_constructor *constructor;
};

/* False if the value is unreadable, or does not fit its type. */
bool value_check(struct target *target, struct typed_word value, struct checked_value *checked);

/* Reads a field of a block, and gives it this type. False if the field is unreadable. */
bool block_field(struct target *target, const struct block *block, uint64_t index,
                 const struct source_type *type, struct typed_word *field);

/* False if the value's constructor has no field of that name. */
bool value_field(struct target *target, const struct checked_value *value, const char *name,
                 struct typed_word *field);
