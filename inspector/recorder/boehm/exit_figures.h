/* The counters and settings of this process's libgc, at its exit. */
#pragma once

#include "core_reader/model/figures.h"

void boehm_gather_figures(struct figures *figures);
