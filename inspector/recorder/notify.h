/* The recorder's side of announcement.h. All of it does nothing outside `gcwhy record`. */
#pragma once

#include "inspector/recorder/control.h"
#include "inspector/recorder/tracking/host.h"

/* Remembers the collector's address, since the program may clear its environment. */
void notify_init(void);

/* From then on, announcements also go to its guest, and refusals into it. */
void notify_use_control(struct control *page);

bool notify_has_drain(void);

/* Closes the descriptor. */
void notify_ring(int descriptor);

/* Waits for each collector that wants to copy the heap. */
void notify_exit(void);

/* Gives a copy of the ring to a guest that has been reading it from our memory. */
void notify_last_copy(void);
