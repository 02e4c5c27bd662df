/* The recorder's side of announcement.h. All of it does nothing outside `gcwhy record`. */
#pragma once

/* Remembers the collector's address, since the program may clear its environment. */
void announce_init(void);

void announce_ring(int descriptor);
void announce_refusal(const char *reason);
void announce_exit(void);
