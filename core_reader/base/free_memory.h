/* Measures how much memory gcwhy can allocate before the kernel has to kill a process. */
#pragma once

#include <stdint.h>

/* The smaller of the machine's available memory and what gcwhy's cgroups (v1 or v2) still allow.
 * `root` is the directory that holds proc/ and sys/. */
uint64_t free_memory(const char *root);
