/* Memory with a name, which /proc/PID/maps and cores show. Both functions set errno on failure. */
#pragma once

#include <stddef.h>

/* A new memfd full of zeros, or -1. */
int memory_file_create(const char *name, size_t size);

/* Maps a new memfd, MAP_SHARED or MAP_PRIVATE. The caller closes *descriptor. NULL on failure. */
void *memory_file_map(const char *name, size_t size, int sharing, int *descriptor);
