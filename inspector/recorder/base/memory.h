/* Memory for the recorder, which cannot use malloc: named mappings, and the resource limits that
 * they must stay within. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Under a memory limit, each of the recorder's tables takes at most 1/128 of the free memory. */
enum { SHARE_OF_FREE_MEMORY = 128 };

/* Bytes that can still be mapped under RLIMIT_AS and RLIMIT_DATA; UINT64_MAX if neither is set. */
uint64_t limits_free_memory(void);

/* Growing any file past this size, even a memfd, would kill the program with SIGXFSZ. */
uint64_t limits_file_size(void);

/* Creates a zeroed memfd, whose name shows in /proc/PID/maps and cores. Else -1, with errno set. */
int memory_file_create(const char *name, size_t size);

/* Maps a new memfd, MAP_SHARED or MAP_PRIVATE. The caller closes *descriptor. NULL on failure. */
void *memory_file_map(const char *name, size_t size, int sharing, int *descriptor);

/* Whether the word at an address can be read without a fault. Changes errno. */
bool memory_is_readable(uintptr_t at);

uintptr_t page_start(uintptr_t at);
