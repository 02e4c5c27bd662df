/* Removes the program's data, such as hash keys, from the names of references and holders, so that
 * an export can be shared. Runtimes write data in double quotes, or as a number in brackets. */
#pragma once

#include <stdbool.h>

/* Replaces a key that is redacted, or that has no text. */
#define UNNAMED_KEY "[?]"

/* Replaces the name of a traced allocation's method, if that name may have been made from data. */
#define UNNAMED_METHOD "(method)"

/* True for `["alice"]`, `[:"alice"]` and `[4111]`. Array indices are not text labels. */
bool label_holds_data(const char *label);

/* A holder's name, with [?] for each key in quotes. Returns `name` or an interned string. */
const char *holder_without_data(const char *name);

/* Like holder_without_data, but replaces unquoted keys too. */
const char *holder_without_keys(const char *name);
