/* Prints an object from a database, which has its shape but not its contents. */
#pragma once

#include "sql/statement.h"

struct error *stored_value_show(struct database *database, int64_t snapshot_id,
                                struct shown_value *value);
