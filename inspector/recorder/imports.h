/* Points the calls that loaded modules make to a shared library's function at a wrapper, through
 * their global offset tables. Unlike a function of the same name in the recorder, this leaves other
 * programs alone, and those that load the library later. No other thread may be loading one. */
#pragma once

#include <stddef.h>

/* In the module that holds `inside`, or in all if that is NULL. Returns the number of table entries
 * that it changed. */
size_t imports_replace(const void *inside, const char *name, const void *wrapper);
