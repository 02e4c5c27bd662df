/* Tells a signal to our whole job, which the command has had already, from one to us alone.
 * Nothing in a signal says which it was, so an idle process in the job listens too. */
#pragma once

#include <stdbool.h>

struct witness;

/* The signals to ask about must be blocked. `last_argument` is the last of our own command line.
 * NULL if there is no room for a process; such a witness has seen nothing. */
struct witness *witness_start(char *last_argument);
void witness_destroy(struct witness *witness);

/* Ask once for each signal received. */
bool witness_has_seen(struct witness *witness, int number);
