/* The counters and settings of this process's Ruby, at its exit. The VM must still be whole. */
#pragma once

#include "core_reader/model/figures.h"

void ruby_gather_figures(struct figures *figures);
