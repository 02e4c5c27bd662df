/* The rules of `explain` that are about OCaml, and the settings that `tune` tries. */
#pragma once

#include "core_reader/model/finding.h"

extern const struct advisor ocaml_advisor;
