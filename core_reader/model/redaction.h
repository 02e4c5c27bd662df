/* Tells the program's data from its code in the names of references and holders, so that exports
 * can leave the data out. A runtime writes data in double quotes, or as a number in brackets. */
#pragma once

#include <stdbool.h>

/* Stands for a key or name that is left out, or that is an object without a text. */
#define UNNAMED_KEY "[?]"

/* True for `["alice"]`, `[:"alice"]` and `[4111]`. An array's index is no text, and never comes
 * here. */
bool label_holds_data(const char *label);

/* A holder's name, with [?] for each key in quotes. Returns `name` or an interned string. */
const char *holder_without_data(const char *name);

/* Likewise for every key, in quotes or not. */
const char *holder_without_keys(const char *name);
