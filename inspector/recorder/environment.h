/* The variables through which gcwhy speaks to a preloaded recorder. */
#pragma once

#include "inspector/recorder/options.h"

struct recorder_options environment_read_options(void);

/* A variable's number; 0 if it is not set. */
int64_t environment_number(const char *variable);

/* Takes the recorder and its variables out, so that the programs that this one starts lack them.
 * Only for a constructor, since no other thread may be reading the environment. */
void environment_remove_recorder(void);
