/* The names of C and C++, as programmers write them. All are interned. */
#pragma once

#include "core_reader/target/target.h"

/* A symbol's name, demangled, and without what the compiler adds to a copy, as in "parse.cold". */
const char *native_name(const char *symbol);

/* The class whose table of virtual functions a word points into, or NULL. */
const char *native_class_of_vtable(struct target *target, address table);

/* Whether it is part of the C and C++ runtime, or of libgc, or our recorder. */
bool native_is_system_file(const char *path);

/* target_symbol_at for a name that the user will see. If the module has no symbol there and is no
 * system file, this requests its debug file. */
bool native_symbol_at(struct target *target, address at, struct symbol *symbol);
