/* The executable's own file, for a libgc that is linked into it and not exported. */
#pragma once

#include <stdbool.h>

/* Calls `visit` for each defined symbol whose name starts with the prefix. */
void executable_symbols_visit(const char *prefix, void (*visit)(const char *name, void *at));

/* Whether the executable's read-only data has a text. */
bool executable_has_text(const char *text);
