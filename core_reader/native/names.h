/* Turns C and C++ symbols into the names that programmers write. All results are interned. */
#pragma once

#include "core_reader/target/target.h"

/* Demangles a symbol, and removes suffixes that the compiler adds, as in "parse.cold". */
const char *native_name(const char *symbol);

/* The name of the class whose vtable a pointer points into, or NULL. */
const char *native_class_of_vtable(struct target *target, address table);

/* Whether a file is part of the C or C++ runtime, libgc or gcwhy's recorder. */
bool native_is_system_file(const char *path);

/* target_symbol_at for a name that the user will see. If the module has no symbol there and is no
 * system file, this requests its debug file. */
bool native_symbol_at(struct target *target, address at, struct symbol *symbol);
