/* What a host provides for Boehm GC (see ../host.h): libgc's counters, and the running stack. */
#pragma once

#include "inspector/recorder/tracking/host.h"

uint64_t boehm_host_collection_count(void);
int64_t boehm_host_bytes_in_use(void);
size_t boehm_host_bytes_allocated(void);
bool boehm_host_is_incremental(void);

/* A warning if the program has undone --no-gc or --max-pause; else NULL. */
const char *boehm_host_option_warning(void);

/* Adds the running stack to the ring, and returns its record. A NULL cause is inferred. */
uint32_t boehm_host_record_stack(const char *cause);

/* Identifies the frame that sent the current event, to test later whether it is still running. */
struct stack_mark {
    uintptr_t sp;
    const void *function; /* NULL if the host has no need of the test */
};

struct stack_mark boehm_host_mark_stack(void);
bool boehm_host_stack_holds(struct stack_mark mark);
