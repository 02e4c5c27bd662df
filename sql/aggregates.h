/* Aggregate functions for reports, where SQL's window functions would be many times slower.
 *
 *   covered_length(start, end)   the length of the union of the intervals
 *   percentiles(duration)        a JSON array: the 50th, 90th, 99th and 99.9th, by nearest rank
 *   grouped_totals(label, amount, key...)
 *       What GROUP BY the keys would give, without its sort of all rows. It is a JSON array that
 *       has for each group the `count`, `sum` and `most` of the integer amounts, and the integer
 *       `label` of the first row with the most.
 *   pause_bucket(duration)       no aggregate: rounds down to 0, 1000, 2000, 5000, 10000 and so on
 */
#pragma once

#include "sql/database.h"

struct error *aggregates_register(struct database *database);

void grouped_totals_step(sqlite3_context *context, int count, sqlite3_value **arguments);
void grouped_totals_finish(sqlite3_context *context);
