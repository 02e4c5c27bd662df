/* Types, as far as an untyped heap tells them: a tag and a size, a closure's function, a custom
 * block's name. Each name has one small number. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

struct types;

struct types *types_create(const struct ocaml *ocaml);
void types_destroy(struct types *types);
DEFINE_CLEANUP(types)

/* Reads at most three fields. */
uint32_t type_of_block(struct types *types, uint64_t header, const uint64_t *fields);

/* Of const char *, interned, by number. */
GPtrArray *type_names(struct types *types);
