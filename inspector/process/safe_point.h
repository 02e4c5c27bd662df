/* Finds a thread of a stopped process that can run dlopen: one that holds no lock of the C library,
 * the allocator or the collector, and has room on its stack. */
#pragma once

#include "core_reader/model/program.h"

struct safe_point {
    pid_t thread; /* 0 when there is none */
    address stack;
    int64_t system_call; /* in which the thread waits, or -1 */
};

enum call_purpose { TO_LOAD, TO_ACTIVATE };

struct safe_point safe_point_find(struct program *program, enum call_purpose purpose);
