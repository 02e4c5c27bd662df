/* Runs the command that `record` was given. The command starts with gcwhy's original signal mask
 * and dispositions, and gcwhy forwards to it the signals that it receives. */
#pragma once

#include "core_reader/base/error.h"

struct child;

/* From here until child_destroy, the forwarded signals do not end gcwhy. */
struct error *child_start(char *const command[], char *const environment[], struct child **child);

/* Readable when child_poll has something to do. */
int child_descriptor(const struct child *child);

/* Forwards signals. Returns true once the command has ended, with its status as from waitpid. */
bool child_poll(struct child *child, int *wait_status);

void child_destroy(struct child *child);
DEFINE_CLEANUP(child)
