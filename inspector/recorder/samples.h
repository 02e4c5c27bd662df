/* The table of the sampled objects that are still alive. It gives each stack its live bytes, and in
 * a core it tells which stack allocated an object. Nothing here locks or calls malloc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample {
    uint32_t stack; /* the offset of a ring_stack; 0 for no sample */
    uint32_t flags; /* for the runtime's own use */
    int64_t bytes;
};

/* Maps the table, given the mean bytes between samples. False if there is no memory for it. */
bool samples_prepare(int64_t interval);

/* Tells a new ring where the table is. Does nothing unless samples_prepare has succeeded. */
void samples_begin(void);

/* Empties the table, and leaves the live bytes of the stacks as they are. */
void samples_clear(void);

/* Adds a sample to the live bytes of its stack. `object` is any address inside the object. */
void samples_add(uintptr_t object, struct sample sample);

/* Undoes samples_add and returns the sample. It finds only objects that have never moved. */
struct sample samples_remove(uintptr_t object);

/* Returns an object's present address, or 0 if it is dead. It may change the sample's bytes and
 * flags. */
typedef uintptr_t sample_follower(uintptr_t object, struct sample *sample);

/* Follows each sample. Call this from one thread at a time, as at the end of a collection. */
void samples_update(sample_follower *follow);

/* Gives the place of each sample's address to a compactor, which may rewrite it at any time until
 * the table is next used. No other thread may be using the table. */
void samples_visit_addresses(void (*visit)(uint64_t *object));
