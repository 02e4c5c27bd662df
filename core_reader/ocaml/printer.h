/* What the two printers of OCaml values share. typed_printer.c prints a value whose source type is
 * known, and leaves the rest to printer.c, which goes by tags and sizes alone. */
#pragma once

#include "core_reader/ocaml/typed_word.h"
#include "core_reader/ocaml/types.h"

struct printer {
    struct ocaml *ocaml;
    struct target *target;
    struct types *types;
    GPtrArray *type_names;
    struct printed_value *value;
    GString *out;
    size_t budget;    /* values left to print: sharing can make a small graph a huge tree */
    GHashTable *path; /* the blocks that are being printed, to detect cycles */
    size_t nesting;   /* unlike the depth, this also counts unboxed and lazy wrappers */
};

void print_untyped(struct printer *printer, uint64_t value, size_t depth);
void print_typed(struct printer *printer, struct typed_word value);
