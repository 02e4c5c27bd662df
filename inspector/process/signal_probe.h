/* `record` forwards the signals that it gets to the command, unless a signal went to the whole
 * process group and so has reached the command already. A signal does not say where it was sent.
 * So an idle helper process in the group, the probe, reports whether it got the signal too. */
#pragma once

#include <stdbool.h>

struct signal_probe;

/* The signals to ask about must be blocked. `last_argument` is the last of our own command line.
 * Returns NULL if fork fails; signal_probe_has_seen then answers false. */
struct signal_probe *signal_probe_start(char *last_argument);
void signal_probe_destroy(struct signal_probe *probe);

/* Ask once for each signal received. */
bool signal_probe_has_seen(struct signal_probe *probe, int number);
