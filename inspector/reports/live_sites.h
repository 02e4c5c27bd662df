/* Adds what a heap knows to the reports on live bytes by site: who holds those bytes, and for a
 * program that traces its own allocations, the bytes themselves. */
#pragma once

#include "inspector/source/source.h"

/* Whether allocs has the column of holders: with --sort live, by line or by function. */
bool shows_holders_of_sites(const struct options *options);

/* Like source_load, for the history and the heap. Unless `wants_holders`, the heap is read only if
 * nothing was sampled. Afterwards, apply the scope with the part "heap". */
struct error *live_sites_load(struct source *source, struct report *report, bool wants_holders);

/* If nothing was sampled but the heap has known allocations, puts those in place of the table
 * stack_allocations, and sets *is_traced. */
struct error *live_sites_use_traced(const struct source *source, struct report *report,
                                    bool *is_traced);

/* Adds the key `held_by` to rows of lines or functions: their largest holders, or null. */
struct error *live_sites_add_holders(const struct source *source, struct report *report,
                                     json_t *rows);

#define HELD_BY_COLUMN ((struct column){"held by", "held_by", format_held_by, COLUMN_OPTIONAL})

/* "~92% Shop::CACHE", for the largest holder. */
formatter format_held_by;
