/* A Bigarray's description (caml_ba_array), which follows the operations in its custom block. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

#define BIGARRAY_TYPE "custom bigarray"

struct bigarray {
    address data, proxy;
    uint64_t size;
    bool is_owned, is_mapped;
    uint64_t dimension_count;
    const unaligned_word *dimensions;
};

/* `fields` has its header before it. False if the block makes no sense. */
bool bigarray_decode(const unaligned_word *fields, struct bigarray *bigarray);
