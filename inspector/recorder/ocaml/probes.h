/* The three ways into the collector. Those that plan change nothing until redirect_as_planned. */
#pragma once

#include <stdbool.h>

/* Wraps the four functions that do all of the collecting before OCaml 5. */
void plan_ocaml4_wrappers(void);

/* Listens to the spans that OCaml 5 marks for Runtime_events, whether or not that is running. */
void plan_ocaml5_wrappers(void);

/* Where code cannot be written to. The hooks miss full collections, compaction and barriers. */
void find_timing_hooks(void);
bool chain_timing_hooks(void);
