/* Types, as far as an untyped heap tells them: a tag and a size, a closure's function, a custom
 * block's name. Each name has one small number. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/ocaml/ocaml.h"

struct types;

/* The numbers are those of the heap, which is borrowed. */
struct types *types_create(const struct ocaml *ocaml, struct heap *heap);
void types_destroy(struct types *types);
DEFINE_CLEANUP(types)

/* Reads at most three fields. */
uint32_t type_of_block(struct types *types, uint64_t header, const unaligned_word *fields);

uint32_t type_named(struct types *types, const char *name);
