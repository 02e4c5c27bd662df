/* Implements `record --max-size`: deletes a database's oldest events, but keeps the totals. */
#pragma once

#include "sql/database.h"

enum { SMALLEST_MAX_SIZE = 512 << 10 };

/* The bytes of the file that are in use. */
struct error *trim_measure(struct database *database, int64_t *size);

/* Makes the file and its journal fit in `limit` + `spared` bytes. *fits is false if the data that
 * cannot be deleted is larger than that. Call it inside a transaction. */
struct error *trim_to(struct database *database, int64_t limit, int64_t spared, bool *fits);
