/* What the process's resource limits leave for the recorder. */
#pragma once

#include <stdint.h>

/* The recorder's tables are sized to take this share of the free memory, where that is limited. */
enum { SHARE_OF_FREE_MEMORY = 128 };

/* Bytes that can still be mapped under RLIMIT_AS and RLIMIT_DATA; UINT64_MAX if neither is set. */
uint64_t limits_free_memory(void);

/* Growing any file past this size, a memfd too, would kill the program with SIGXFSZ. */
uint64_t limits_file_size(void);
