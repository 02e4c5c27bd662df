/* Reads and removes the environment variables that configure a preloaded recorder. */
#pragma once

#include "inspector/recorder/options.h"

struct recorder_options environment_read_options(void);

/* A variable's number; 0 if it is not set. */
int64_t environment_number(const char *variable);

/* Removes the recorder from LD_PRELOAD, and its variables, so that child programs do not load it.
 * Call only from a constructor, when no other thread is reading the environment. */
void environment_remove_recorder(void);
