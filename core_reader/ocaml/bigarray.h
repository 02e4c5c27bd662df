/* Decodes the custom block of an OCaml Bigarray (struct caml_ba_array). */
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

/* fields[-1] must be the block's header. Returns false if the block is not a valid Bigarray. */
bool bigarray_decode(const unaligned_word *fields, struct bigarray *bigarray);
