/* Tells a signal to our whole job, which the command has had already, from one to us alone.
 * Nothing in a signal says which it was, so an idle process in the job listens too. */
#pragma once

#include <stdbool.h>

struct signal_probe;

/* The signals to ask about must be blocked. `last_argument` is the last of our own command line.
 * NULL if there is no room for a process; such a signal_probe has seen nothing. */
struct signal_probe *signal_probe_start(char *last_argument);
void signal_probe_destroy(struct signal_probe *signal_probe);

/* Ask once for each signal received. */
bool signal_probe_has_seen(struct signal_probe *signal_probe, int number);
