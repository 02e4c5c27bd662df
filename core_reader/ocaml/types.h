/* Types, as far as an untyped heap tells them: a tag and a size, a closure's function, a custom
 * block's name. Each name has one small number. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

struct types;

/* Appends each new name to `names`, so that its number is its index. */
struct types *types_create(const struct ocaml *ocaml, GPtrArray *names);
void types_destroy(struct types *types);
DEFINE_CLEANUP(types)

/* Reads at most three fields. */
uint32_t type_of_block(struct types *types, uint64_t header, const unaligned_word *fields);

uint32_t type_named(struct types *types, const char *name);
