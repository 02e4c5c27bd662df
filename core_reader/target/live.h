/* The target that is a running process: what live.c and live_capture.c share. */
#pragma once

#include "core_reader/target/backend.h"
#include "core_reader/target/copy.h"
#include "core_reader/target/freeze.h"

/* While the process is stopped, each small read fetches a whole page and keeps it here. Walking
 * the stacks of many threads would otherwise spend the stop in system calls. */
enum { CACHED_PAGES = 509 }; /* a prime, since stacks lie at multiples of a power of two */
struct page_cache {
    address starts[CACHED_PAGES];
    char pages[CACHED_PAGES][SMALLEST_PAGE];
};

struct live {
    struct process_memory memory;
    GString *start_up;        /* the auxiliary vector, which every exec replaces */
    struct freeze *freeze;    /* while it is stopped */
    struct page_cache *cache; /* likewise */
    struct copy *copy;        /* once it is captured */
    int64_t resident_size;    /* likewise */
    char *directory;          /* likewise: its working one */
};

struct error *live_has_ended(const struct target *target);

/* From the process itself, even if there is a copy. */
struct error *live_read_process(struct target *target, address from, void *buffer, size_t size);

struct error *live_stop(struct target *target);
void live_resume(struct target *target);
struct error *live_capture(struct target *target, bool (*is_good_moment)(void *), void *context);
