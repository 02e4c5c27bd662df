/* The parts of the OCaml recorder that install.c sets up. */
#pragma once

#include "core_reader/model/figures.h"

#include <stdbool.h>

/* Whether the program's version string is of a later OCaml than gcwhy knows. */
bool is_newer_release(void);

/* Look up the runtime's symbols for stack.c, primitive.c and custom_blocks.c. */
bool stack_init(void);
void primitive_init(void);
void custom_blocks_init(void);

/* For the wrapper of a request, with its own return address: whether the runtime's allocation of a
 * custom block made that request. */
bool is_allocating_custom_block(const void *return_address);

/* Plan wrappers for the functions that collect in OCaml 4, or that mark spans for Runtime_events in
 * OCaml 5. Nothing changes until redirect_as_planned. */
void plan_ocaml4_wrappers(void);
void plan_ocaml5_wrappers(void);

/* The fallback. The timing hooks miss full collections, compactions and barriers. */
void find_timing_hooks(void);
bool chain_timing_hooks(void);

void ocaml_gather_figures(struct figures *figures);
