/* How much memory this process can take before the kernel has to kill something. */
#pragma once

#include <stdint.h>

/* The least of what the machine has available and what each of our cgroups, of either version,
 * still allows. `root` is the directory that holds proc/ and sys/. */
uint64_t free_memory(const char *root);
