/* Says where the memory in a row of top, why or diff was allocated. The key `allocated_at` is an
 * array of sites, the largest first, or null if the heap has no known allocations. */
#pragma once

#include "core_reader/model/heap.h"
#include "inspector/source/source.h"

#define ALLOCATED_AT_COLUMN                                                                        \
    {                                                                                              \
        "allocated at", "allocated_at", format_allocated_at, COLUMN_OPTIONAL                       \
    }

/* "~92% cart.rb:31", for the largest site. */
formatter format_allocated_at;

/* Adds the key to rows of holders, and removes their key `id`. */
struct error *allocated_at_holders(const struct source *source, struct report *report,
                                   json_t *rows);

/* Adds the key to the rows of `objects` (of object_id), for what each retains. */
struct error *allocated_at_objects(const struct source *source, struct report *report,
                                   const GArray *objects, json_t *rows);

/* Show a table of the sites of what an object retains, of what its holder retains, or of the
 * objects of the wanted types. */
struct error *show_allocated_at_object(const struct source *source,
                                       const struct invocation *invocation, object_id object);
struct error *show_allocated_at_holder(const struct source *source,
                                       const struct invocation *invocation, object_id object);
struct error *show_allocated_at_types(const struct source *source,
                                      const struct invocation *invocation, const bool *is_wanted);

/* ---- Growth, in allocation_growth.c ---- */

/* Keeps the sites in the rows of one heap of a diff. `subject` is "holder" or "type", and the rows
 * have the key `id` for it. *summary describes the heap for growth_add_sites. */
struct error *growth_read_sites(const struct source *source, const char *subject, json_t *rows,
                                json_t **summary);

/* Passes the sites of such a row on to the row that compares both heaps. */
void growth_join_sites(json_t *joined, const json_t *row, bool is_new);

/* Replaces those sites with the key `allocated_at`, which tells where a row's growth came from. */
void growth_add_sites(struct report *report, json_t *rows, const json_t *old_summary,
                      const json_t *new_summary);
