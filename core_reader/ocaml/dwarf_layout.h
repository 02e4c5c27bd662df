/* Reads the offsets of an OCaml 5 runtime's structures from its DWARF debug information. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

bool has_dwarf_layout(struct target *target);

/* Replaces version->state. Fails if any other structure differs from gcwhy's built-in layout. */
struct error *dwarf_layout_read(struct target *target, struct ocaml_version *version);
