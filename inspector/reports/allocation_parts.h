/* Joins a heap with the sites that allocated its objects. A "part" is a row with the keys samples,
 * bytes and variance, and others that say whose they are: those of a site, or of a holder. */
#pragma once

#include "inspector/source/source.h"

enum { STANDARD_ERRORS = 3 }; /* a difference of more than this many is not taken for chance */

/* Creates the temporary table allocation_parts for the chosen heaps, unless it exists. *summary is
 * the row of allocation_parts_summary.sql. Needs SNAPSHOT_HOLDERS and SNAPSHOT_ALLOCATIONS. */
struct error *allocation_parts_create(const struct source *source, json_t **summary);

/* Adds what each of `objects` (of object_id) retains, with its index as the retainer. */
struct error *allocation_parts_add_retainers(const struct source *source, const GArray *objects);

/* `subject` is "holder", "holder name", "type" or "retainer". *sites maps each id or name to an
 * array of parts. */
struct error *allocation_parts_sites(const struct source *source, const char *subject,
                                     json_t **sites);

/* The member of such a map for an id, or NULL. */
json_t *parts_of_id(const json_t *map, int64_t id);

/* Appends a part to the array under a key, which is created if needed. */
void parts_append(json_t *map, const char *key, json_t *part);

enum site_detail { SITE_FUNCTION, SITE_FILE, SITE_LINE, SITE_DETAILS };

/* Text that is equal for rows whose sites are the same up to that detail. The caller frees it. */
char *site_key(const json_t *row, enum site_detail detail);

/* Adds parts to `sums`, which maps each site_key to a part. A `sign` of -1 subtracts them. */
void parts_sum_by_site(json_t *sums, const json_t *parts, int sign, enum site_detail detail);

/* The few largest of the parts in such a map or in an array, for a report. They have the keys
 * share, standard_error and is_estimate in place of variance. A share is of `whole` bytes, or of
 * all parts together if they are more, so that memory without samples counts as unknown. */
json_t *parts_largest(json_t *parts, int64_t whole, const json_t *summary);

/* For a row of parts_largest: "~92%", and " [few samples]" if that share is unreliable. */
formatter format_part_share;
void append_few_samples_mark(GString *out, const json_t *part);

/* Explains the marks, and says if much of the heap has no known site. */
void note_allocation_parts(struct report *report, const json_t *summary);
