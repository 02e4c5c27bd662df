/* The 64-bit word of the inspected program. The recorder includes this, so it uses no library. */
#pragma once

#include <stdint.h>

enum { WORD = 8 };

static inline double as_double(uint64_t bits)
{
    double value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}
