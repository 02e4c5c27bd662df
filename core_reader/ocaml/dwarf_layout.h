/* The layout of an OCaml 5 runtime, from its own DWARF. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

bool has_dwarf_layout(struct target *target);

/* Replaces version->state. Fails if the other structures are not those that gcwhy knows. */
struct error *dwarf_layout_read(struct target *target, struct ocaml_version *version);
