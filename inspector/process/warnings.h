/* What went wrong while recording. A build may start thousands of processes that all have the same
 * problem, so the list stays short. */
#pragma once

#include "core_reader/base/error.h"

/* An empty array of struct error *. */
GPtrArray *warnings_create(void);

/* Takes over the error, which may be NULL. Drops it if the list has it already, or is full. */
void warnings_add(GPtrArray *warnings, struct error *problem);
