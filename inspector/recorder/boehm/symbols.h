/* Reads the executable's file, to find a libgc that is linked statically and not exported. */
#pragma once

#include <stdbool.h>

/* Calls `visit` for each defined symbol whose name starts with the prefix. */
void executable_symbols_visit(const char *prefix, void (*visit)(const char *name, void *at));

/* Whether the executable's read-only data contains a string. */
bool executable_has_text(const char *text);
