/* Support for printing one value of the program, for the show command and for GDB's `print`. */
#pragma once

#include "sql/statement.h"

enum { MAX_SHOWN_DEPTH = 200 };

/* A depth of 0 and a limit of -1 select the defaults. A limit of 0 means no limit. */
struct printed_value shown_value_within(int64_t depth, int64_t limit, GString *text);

/* Prints an object from a database, which has types and references but no numbers. */
struct error *stored_value_show(struct database *database, int64_t snapshot_id,
                                struct printed_value *value);
