/* The recorder's side of announcement.h. All of it does nothing outside `gcwhy record`. */
#pragma once

#include "inspector/recorder/control.h"

/* Remembers the collector's address, since the program may clear its environment. */
void announce_init(void);

/* From then on, announcements also go to its guest, and refusals into it. */
void announce_through(struct control *page);

void announce_ring(int descriptor);
void announce_refusal(const char *reason);
void announce_exit(void);
