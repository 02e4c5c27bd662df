/* Turns libgc's events into collections and pauses. libgc holds its lock during each. */
#pragma once

#include "inspector/recorder/boehm/api.h"

/* Counts from here on. */
void collections_prepare(void);

/* Around the host's callback. */
void collections_before(enum gc_event event);
void collections_after(enum gc_event event);

/* The next collection to start is a full one. */
void collections_note_full(void);

/* Counts those that the callbacks have missed. */
void collections_count_unseen(void);
