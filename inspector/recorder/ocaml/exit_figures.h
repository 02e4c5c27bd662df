/* The counters and settings of this process's OCaml runtime, at its exit. */
#pragma once

#include "core_reader/model/figures.h"

void ocaml_gather_figures(struct figures *figures);
