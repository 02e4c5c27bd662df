/* Lets the user give a holder's name, such as Shop::CACHE, in place of an address. */
#pragma once

#include "core_reader/model/heap.h"
#include "inspector/output/report.h"

/* Finds the object that the named holder refers to, or the one that retains most if there are
 * several. The start of a name is enough if it fits one holder. Needs the analysis of holders. */
struct error *find_held_object(const struct heap *heap, const char *name, struct report *report,
                               object_id *object);
