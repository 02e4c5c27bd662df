/* A copy of the memory that a live process can change, so that it need not stay stopped while we
 * read. Only pages that it has touched are copied. Private to this folder. */
#pragma once

#include "core_reader/target/process_memory.h"

struct copy;

struct copy *copy_create(void);
void copy_destroy(struct copy *copy);

/* Finds room and faults it in, which is most of the work, while the process still runs.
 * `mappings` are those to copy, by address; one with a path is copied whole. */
struct error *copy_prepare(struct copy *copy, const struct process_memory *memory,
                           const GArray *mappings);

/* The process is stopped. A mapping that cannot be read is left out. */
struct error *copy_take(struct copy *copy, const struct process_memory *memory,
                        const GArray *mappings);

/* The copy of an address, and how many bytes follow there; or NULL. */
const void *copy_find(const struct copy *copy, address at, size_t *size);
