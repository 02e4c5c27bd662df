/* SQL functions for reports, where window functions or GROUP BY would be many times slower.
 *
 * covered_length(start, end) is the length of the union of the intervals.
 *
 * percentiles(duration) is a JSON array of the 50th, 90th, 99th and 99.9th, by nearest rank.
 *
 * grouped_totals(label, amount, key...) groups rows by their keys without sorting them. It is a
 * JSON array with an object for each group: the `count`, `sum` and `most` of the integer
 * amounts, and the integer `label` of the first row with the most.
 *
 * pause_bucket(duration) is not an aggregate. It rounds down to 0, 1000, 2000, 5000, 10000 and so
 * on. */
#pragma once

#include "sql/database.h"

struct error *aggregates_register(struct database *database);

void grouped_totals_step(sqlite3_context *context, int count, sqlite3_value **arguments);
void grouped_totals_finish(sqlite3_context *context);
