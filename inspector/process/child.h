/* The command under `record`. It starts with the signal mask and dispositions that we were given,
 * and gets the signals that are sent to us in its place. */
#pragma once

#include "core_reader/base/error.h"

struct child;

/* From here until child_destroy, those signals no longer end us. */
struct error *child_start(char *const command[], char *const environment[], struct child **child);

/* Readable when child_poll has something to do. */
int child_descriptor(const struct child *child);

/* Forwards signals. Returns true once the command has ended, with its status as from waitpid. */
bool child_poll(struct child *child, int *wait_status);

void child_destroy(struct child *child);
DEFINE_CLEANUP(child)
