/* A request to print one of the program's values, its result, and helpers for the printers. */
#pragma once

#include "core_reader/base/error.h"
#include "core_reader/base/range.h"

enum { BYTES_PER_ELEMENT = 10 }; /* a string is cut after `length` times this many bytes */

struct printed_value {
    address at;           /* any address in the object; the printer sets it to the start */
    bool is_value;        /* `at` is a value of the language, so it may be an immediate */
    size_t depth, length; /* limits on nesting, and on the elements of each sequence */
    size_t budget;        /* a limit on the number of values printed */
    size_t search_limit;  /* on the fields of other objects that are read to learn its type */

    const char *type;
    uint64_t size;
    GString *text;
    const char *warning; /* why the text may be wrong, or NULL */
};

/* Appends `size` bytes, quoted and escaped. If the string's full `length` is more, says so. */
void append_quoted(GString *out, const char *bytes, size_t size, uint64_t length);

/* Uses the fewest digits that read back exactly. A whole number gets the suffix `point`. */
void append_float(GString *out, double number, const char *point);

struct error *no_object_at(address at) RETURNS_NONNULL;
