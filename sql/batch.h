/* Inserts many rows into a table, 128 per statement, which is twice as fast as one by one. */
#pragma once

#include "sql/statement.h"

struct batch;

/* `table` is spliced into the SQL, so it must never come from the user. */
struct batch *batch_create(struct database *database, const char *table);
void batch_destroy(struct batch *batch);
DEFINE_CLEANUP(batch)

/* The strings in `row` must stay valid until batch_finish. */
struct error *batch_add(struct batch *batch, struct values row);
struct error *batch_finish(struct batch *batch);
