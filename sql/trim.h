/* Keeps a recording within a size, by dropping its oldest single events. The totals stay. */
#pragma once

#include "sql/database.h"

enum { LEAST_MAX_SIZE = 512 << 10 };

/* The bytes of the file that are in use. */
struct error *trim_measure(struct database *database, int64_t *size);

/* Makes the file and its journal fit in `limit` bytes, beside `spared` ones. *fits is false if
 * what cannot be dropped is too large already. Call it inside a transaction. */
struct error *trim_to(struct database *database, int64_t limit, int64_t spared, bool *fits);
