/* Lets the user give a holder's name, such as Shop::CACHE, in place of an address. */
#pragma once

#include "core_reader/model/heap.h"
#include "inspector/output/report.h"

/* Finds the whole, interned name of the holder that the user means. The start of a name is enough
 * if it fits one holder. Like the functions below, this needs the analysis of holders. */
struct error *find_holder_name(const struct heap *heap, const char *text, struct report *report,
                               const char **name);

/* The sum of the holders with that interned name, such as one function in several threads. */
struct holder holder_named(const struct heap *heap, const char *name);

/* Finds the largest object that the holder with that interned name retains. If it retains none,
 * finds the largest that it shares. */
struct error *find_held_object(const struct heap *heap, const char *name, struct report *report,
                               object_id *object);

/* Whether `name` is `whole` without its first modules, such as CACHE for Shop::CACHE. */
bool is_without_modules(const char *whole, const char *name);

/* The first few names, for an error message. The caller frees the text. */
char *list_names(const GPtrArray *names);
