/* The list of warnings that `record` prints at its end. A build may start thousands of processes
 * that all fail in the same way, so the list drops repeats and stays short. */
#pragma once

#include "core_reader/base/error.h"

/* An empty array of struct error *. */
GPtrArray *warnings_create(void);

/* Takes over the error, which may be NULL. Drops it if the list has it already, or is full. */
void warnings_add(GPtrArray *warnings, struct error *error);
