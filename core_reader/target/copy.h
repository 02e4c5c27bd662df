/* A copy of a live process's writable memory, so that the process can resume while gcwhy reads its
 * heap. Only pages that the process has touched are copied. Private to this folder. */
#pragma once

#include "core_reader/target/process_memory.h"

struct copy;

struct copy *copy_create(void);
void copy_destroy(struct copy *copy);

enum copy_pass {
    COPY_PREPARE, /* while the process runs: allocates and faults in the copy, which is slowest */
    COPY_READ,    /* while it is stopped: copies, and skips mappings that cannot be read */
};

/* `mappings` are sorted by address. A mapping with a path is copied whole. */
struct error *copy_run(struct copy *copy, enum copy_pass pass, const struct process_memory *memory,
                       const GArray *mappings);

/* Of struct page_run: the pages that the last pass has taken. */
const GArray *copy_runs(const struct copy *copy);

/* The copied bytes at an address, or NULL. *size is how many follow contiguously. */
const void *copy_find(const struct copy *copy, address at, size_t *size);
