/* The three ways into the collector. Each returns false, with nothing changed, if it cannot work.
 */
#pragma once

#include <stdbool.h>

/* Wraps the four functions that do all of the collecting before OCaml 5. */
bool wrap_ocaml4_collector(void);

/* Listens to the spans that OCaml 5 marks for Runtime_events, whether or not that is running. */
bool wrap_ocaml5_spans(void);

/* Where code cannot be written to. The hooks miss full collections, compaction and barriers. */
bool chain_timing_hooks(void);
