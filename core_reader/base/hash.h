/* Hash functions for keys of 64 bits. g_direct_hash ignores the upper half of such a key, and so do
 * some versions of g_int64_hash. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* For a number that is stored in place of the key's pointer. */
static inline guint hash_wide_key(const void *key)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (guint)(GPOINTER_TO_SIZE(key) * golden_ratio >> 32);
}

/* For a key that points to the number. */
static inline guint hash_int64(const void *key)
{
    return hash_wide_key(GSIZE_TO_POINTER(*(const uint64_t *)key));
}
