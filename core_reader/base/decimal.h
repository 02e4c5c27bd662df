/* Parses decimal numbers in code that runs inside the user's program. That code cannot call
 * strtoull, which newer headers turn into a function that needs glibc 2.38. */
#pragma once

#include <stdint.h>

/* Reads the digits at *text, and moves past them. */
static inline uint64_t take_decimal(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    return number;
}
