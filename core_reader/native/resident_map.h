/* The resident memory that no part has accounted for yet, with a bit for each word. Each part takes
 * its ranges out, so nothing is counted twice where parts lie inside each other. */
#pragma once

#include "core_reader/base/error.h"
#include "core_reader/base/range.h"

struct resident_map {
    const GArray *pages;  /* of struct range */
    uint64_t *first_bits; /* of each of those ranges */
    uint64_t *taken;
    size_t last_used; /* an index of `pages` */
};

struct error *resident_map_init(struct resident_map *map, const GArray *pages);
void resident_map_clear(struct resident_map *map);

/* Returns the bytes of the range that are resident and had not been taken. */
uint64_t resident_map_take(struct resident_map *map, struct range range);

/* The same for an array of structs that begin with a range. */
uint64_t resident_map_take_all(struct resident_map *map, const GArray *ranges);
