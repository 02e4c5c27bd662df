/* The sampled objects that are not yet known to be dead, for the live bytes of their stacks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sample {
    uint32_t stack; /* 0 for no sample */
    int64_t bytes;
};

/* Before main. False if there is no room for the table. */
bool live_prepare(int64_t interval);

/* Adds an object's bytes to what is live of its stack. */
void live_add(const void *object, struct sample sample);

/* Takes them off again, and returns them. */
struct sample live_remove(const void *object);

/* With libgc's lock held, after a collection. */
void live_drop_unmarked(void);
