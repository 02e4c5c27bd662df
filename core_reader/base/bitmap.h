/* Bitmaps with a bit for each object, which fit the processor's cache better than flag bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t bitmap_words(size_t bits)
{
    return bits / 64 + 1;
}

static inline bool bitmap_has(const uint64_t *bitmap, size_t bit)
{
    return bitmap[bit / 64] >> bit % 64 & 1;
}

static inline void bitmap_add(uint64_t *bitmap, size_t bit)
{
    bitmap[bit / 64] |= UINT64_C(1) << bit % 64;
}

/* It takes no branch, which the processor would often mispredict. */
static inline void bitmap_add_if(uint64_t *bitmap, size_t bit, bool condition)
{
    bitmap[bit / 64] |= (uint64_t)condition << bit % 64;
}

static inline void bitmap_remove(uint64_t *bitmap, size_t bit)
{
    bitmap[bit / 64] &= ~(UINT64_C(1) << bit % 64);
}
