/* The recorder's event hooks in Ruby: one for pauses, and with --allocations one for new objects. */
#pragma once

void ruby_hooks_add(void);

/* Call for each new ring. */
void ruby_hooks_begin(void);

/* These remove one hook each, and are safe to call from a hook. */
void ruby_pauses_stop(void);
void ruby_allocations_stop(const char *reason);
