/* Turns the calls of OCaml 4's collecting functions into collections and pauses. */
#pragma once

#include "core_reader/model/ring.h"

#include <stdbool.h>

/* A minor collection, major work or a compaction. If this is true, stretch_end must follow. */
bool stretch_begin(enum ring_phase phase);
void stretch_end(enum ring_phase phase);
