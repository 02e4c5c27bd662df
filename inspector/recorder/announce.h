/* The recorder's side of announcement.h. All of it does nothing outside `gcwhy record`. */
#pragma once

#include "inspector/recorder/control.h"

#include <stdbool.h>

/* Remembers the collector's address, since the program may clear its environment. */
void announce_init(void);

/* From then on, announcements also go to its guest, and refusals into it. */
void announce_through(struct control *page);

bool announce_has_collector(void);

/* Closes the descriptor. */
void announce_ring(int descriptor);

void announce_refusal(const char *reason);

/* Waits for each collector that wants to copy the heap. */
void announce_exit(void);

/* Gives a copy of the ring to a guest that has been reading it from our memory. */
void announce_last_copy(void);
