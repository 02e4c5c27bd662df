/* Samples the objects that Ruby allocates. All of it does nothing without --allocations. */
#pragma once

void ruby_allocations_attach(void);

/* Says in a new ring how it is sampled. */
void ruby_allocations_begin(void);

/* Safe in a hook. */
void ruby_allocations_stop(const char *reason);
