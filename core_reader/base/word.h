/* A target's 64-bit word. It needs no library, since the recorder uses it too. */
#pragma once

#include <stdint.h>

enum { WORD = 8 };

static inline double as_double(uint64_t bits)
{
    double value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}
