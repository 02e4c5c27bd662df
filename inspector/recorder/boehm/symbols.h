/* The executable's own symbol table, for a libgc that is linked into it and not exported. */
#pragma once

/* Calls `visit` for each defined symbol whose name starts with the prefix. */
void executable_symbols_visit(const char *prefix, void (*visit)(const char *name, void *at));
