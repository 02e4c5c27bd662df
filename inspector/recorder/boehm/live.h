/* Tracks the sampled objects that are still alive, to give the live bytes of each stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample {
    uint32_t stack; /* the offset of a ring_stack; 0 for no sample */
    int64_t bytes;
};

/* Call before main, with the mean bytes between samples. False if there is no memory for the table.
 */
bool live_prepare(int64_t interval);

/* Adds a sample to the live bytes of its stack. */
void live_add(const void *object, struct sample sample);

/* Undoes live_add for an object, and returns its sample. */
struct sample live_remove(const void *object);

/* Removes the dead objects. Call after a collection, with libgc's lock held. */
void live_drop_unmarked(void);
