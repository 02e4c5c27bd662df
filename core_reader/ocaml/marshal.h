/* Parses OCaml's Marshal format, as far as bytecode's debug information needs (no compression). */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

struct cursor {
    const uint8_t *at, *end;
};

/* Reads a big-endian number of up to 8 bytes. Fails at the end of the input. */
bool cursor_take(struct cursor *cursor, size_t size, uint64_t *number);

/* An integer n is 2n + 1, as in OCaml. Anything else is twice an index of `objects`. */
typedef int64_t marshalled;

struct marshal {
    GArray *objects;
    GArray *fields;
    marshalled root;
};

/* Steps over one value, and gives its bytes without the header. */
bool marshal_skip(struct cursor *cursor, struct cursor *body);

/* Strings keep pointing into the cursor's bytes. */
struct error *marshal_read(struct cursor *cursor, struct marshal **marshal);
void marshal_destroy(struct marshal *marshal);
DEFINE_CLEANUP(marshal)

/* A field of a block; the integer 0 when the value has no such field. */
marshalled marshal_field(const struct marshal *marshal, marshalled block, size_t index);

/* A string, interned; "" for any other value. */
const char *marshal_string(const struct marshal *marshal, marshalled value);

/* The bytes of a string; none for any other value. */
struct cursor marshal_bytes(const struct marshal *marshal, marshalled value);

static inline bool marshal_is_integer(marshalled value)
{
    return value & 1;
}
