/* The limits of `show`, which GDB's `print` shares. */
#pragma once

#include "core_reader/model/shown_value.h"

/* A depth of 0 and a limit of -1 stand for the defaults, and a limit of 0 for none. */
struct shown_value shown_value_within(int64_t depth, int64_t limit, GString *text);
