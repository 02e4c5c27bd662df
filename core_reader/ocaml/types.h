/* Names the types of OCaml blocks. The heap has no type information, so a name is a tag and a size,
 * a closure's function, or a custom block's identifier. typed_heap.c may find a better one. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/ocaml.h"

struct types;

struct types *types_create(const struct ocaml *ocaml, struct heap *heap);
void types_destroy(struct types *types);
DEFINE_CLEANUP(types)

/* Returns an index of heap->type_names. Reads at most three fields. */
uint32_t type_of_block(struct types *types, uint64_t header, const unaligned_word *fields);

/* See struct runtime. */
enum type_naming type_naming_of(const char *type);
