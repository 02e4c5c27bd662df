/* A native executable has no names for a module's fields. But the code that fills them has lines.
 */
#pragma once

#include "core_reader/ocaml/ocaml.h"

/* From the address of a field to "file:line": that of the call or allocation whose result the
 * module's top level stores there. A field for which there is none is left out. */
GHashTable *initializers_find(const struct ocaml *ocaml, const struct symbol *module);
