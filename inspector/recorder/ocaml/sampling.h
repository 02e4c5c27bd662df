/* Samples OCaml's allocations. The runtime calls Gc.Memprof wherever a sampler needs to know
 * something, whether or not the program uses it, and the recorder wraps those calls. */
#pragma once

#include <stdint.h>

/* These two return NULL, or a clause that says why the program cannot be sampled. */

/* Finds the calls to wrap, and changes nothing in the program. May take locks. */
const char *sampling_prepare(void);

/* Wraps the calls, so no other thread may be running. In a program that has started already, the
 * samples of a minor heap begin at its next collection. */
const char *sampling_start(void);

/* Describes the sampling in the ring. Call this after sampling_start, and for each new ring. */
void sampling_begin(void);

/* Takes no more samples, but goes on following those that were taken. `reason` is a clause in
 * static memory. Any thread may call this at any time. */
void sampling_stop(const char *reason);
