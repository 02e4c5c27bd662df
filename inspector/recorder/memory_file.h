/* Memory with a name, which /proc/PID/maps and cores show. */
#pragma once

#include <stddef.h>

/* Maps a new memfd, MAP_SHARED or MAP_PRIVATE. The caller closes *descriptor. NULL on failure. */
void *memory_file_map(const char *name, size_t size, int sharing, int *descriptor);
