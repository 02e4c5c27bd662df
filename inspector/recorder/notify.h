/* Sends messages from a recorded program to the drain, which is gcwhy's side of a recording. These
 * functions do nothing unless `gcwhy record` started the program or has attached to it. */
#pragma once

#include "inspector/recorder/control.h"
#include "inspector/recorder/tracking/host.h"

/* Copies the drain's address from the environment, which the program may clear later. */
void notify_init(void);

/* Later messages also go to the drain that the page names, and refusals are written there. */
void notify_use_control(struct control *page);

bool notify_has_drain(void);

/* Passes a new ring to each drain, and closes the descriptor. */
void notify_ring(int descriptor);

/* Waits for each drain that wants to copy the heap. */
void notify_exit(void);

/* Sends a copy of the ring to an attached drain that never received the ring's descriptor. */
void notify_last_copy(void);
