/* Redirects calls of a shared library's function to a wrapper, by changing the global offset tables
 * of the loaded modules. Unlike symbol interposition, this does not affect other programs or
 * libraries that load later. No other thread may be loading a library. */
#pragma once

#include <stddef.h>

/* Changes the module that contains `inside`, or every module if that is NULL. Returns the number of
 * table entries changed. */
size_t imports_replace(const void *inside, const char *name, const void *wrapper);
