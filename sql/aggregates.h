/* Aggregate functions for reports, where SQL's window functions would be many times slower.
 *
 *   covered_length(start, end)   the length of the union of the intervals
 *   percentiles(integer)         a JSON array: the 50th, 90th, 99th and 99.9th, by nearest rank
 */
#pragma once

#include "sql/database.h"

struct error *aggregates_register(struct database *database);
