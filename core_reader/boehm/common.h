/* Facts about libgc (the Boehm garbage collector) that the core reader and the recorder share:
 * supported versions, sizes and file names. This header needs no library. */
#pragma once

#include "core_reader/model/unsupported_options.h"

#include <stdbool.h>
#include <string.h>

#define BOEHM_MODE "native"
#define BOEHM_SUPPORTED_VERSIONS "8.0 and 8.2"

/* As GC_get_version gives them, without the lowest byte (the patch level). */
enum { BOEHM_8_0 = 0x0800, BOEHM_8_2 = 0x0802 };

enum { BLOCK_SIZE = 4096, GRANULE = 16 };

static inline unsigned boehm_series(unsigned version)
{
    return version >> 8;
}

static inline bool boehm_is_supported(unsigned version)
{
    return boehm_series(version) == BOEHM_8_0 || boehm_series(version) == BOEHM_8_2;
}

/* Some programs bundle libgc under a name such as libgc-5f3a.so. */
static inline bool is_libgc_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t length = strlen("libgc");
    return strncmp(name, "libgc", length) == 0 && (name[length] == '.' || name[length] == '-');
}

static inline struct unsupported_options boehm_unsupported_options(unsigned version, bool is_shared)
{
    struct unsupported_options unsupported = {0};
    if (!is_shared)
        unsupported.allocations = "libgc is linked statically, so its calls cannot be wrapped";
    if (boehm_series(version) < BOEHM_8_2)
        unsupported.max_pause = "libgc before 8.2 drops its time limit when it marks in parallel";
    return unsupported;
}
