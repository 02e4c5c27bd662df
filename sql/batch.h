/* Inserts many rows, a few dozen with each statement, which is twice as fast as one by one. */
#pragma once

#include "sql/statement.h"

struct batch;

/* `table` is ours, never a user's. */
struct batch *batch_create(struct database *database, const char *table);
void batch_destroy(struct batch *batch);
DEFINE_CLEANUP(batch)

/* Texts must last until the batch is finished. */
struct error *batch_add(struct batch *batch, struct values row);
struct error *batch_finish(struct batch *batch);
