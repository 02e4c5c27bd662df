/* Reads what OCaml's output_value wrote, as far as debug information needs: no compression. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

struct cursor {
    const uint8_t *at, *end;
};

/* Takes a big-endian number of up to 8 bytes. Fails at the end of the bytes. */
bool cursor_take(struct cursor *cursor, size_t size, uint64_t *number);

/* An integer n is 2n + 1, as in OCaml. Anything else is twice an index of `objects`. */
typedef int64_t marshalled;

struct marshal {
    GArray *objects;
    GArray *fields;
    marshalled root;
};

/* Strings keep pointing into the cursor's bytes. */
struct error *marshal_read(struct cursor *cursor, struct marshal **marshal);
void marshal_destroy(struct marshal *marshal);
DEFINE_CLEANUP(marshal)

/* A field of a block; the integer 0 when the value has no such field. */
marshalled marshal_field(const struct marshal *marshal, marshalled block, size_t index);

/* A string, interned; "" for any other value. */
const char *marshal_string(const struct marshal *marshal, marshalled value);

static inline bool marshal_is_integer(marshalled value)
{
    return value & 1;
}
