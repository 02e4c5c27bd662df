/* A value as text, within limits. */
#pragma once

#include "core_reader/base/error.h"
#include "core_reader/base/range.h"

enum { BYTES_PER_ELEMENT = 10 }; /* a string may be this much longer than a sequence */

struct shown_value {
    address at;           /* inside the object; moves to its start */
    bool is_value;        /* `at` is one, so it may be a number or another that has no object */
    size_t depth, length; /* of nesting, and of each sequence */
    size_t budget;        /* of values in all */

    const char *type;
    uint64_t size;
    GString *text;
    const char *caveat; /* why the text may be wrong, or NULL */
};

/* The first `size` bytes of a string of `length`, in quotes, with escapes as in OCaml and C. */
void append_quoted(GString *out, const char *bytes, size_t size, uint64_t length);

/* With as few digits as give the number back. `point` follows one that has no fraction. */
void append_float(GString *out, double number, const char *point);

struct error *no_object_at(address at) RETURNS_NONNULL;
