/* The rules of `explain` that are about libgc, and the settings that `tune` tries. */
#pragma once

#include "core_reader/model/finding.h"

extern const struct advisor boehm_advisor;
