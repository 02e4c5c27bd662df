/* The breakpoints that we ask of a debugger. They never stop the program for the user. */
#pragma once

#include "core_reader/base/range.h"

/* A size other than 0 watches that much memory. */
typedef void trap_switch(address at, size_t size, bool is_on);

struct traps;

struct traps *traps_create(trap_switch *turn);
void traps_destroy(struct traps *traps);

/* A trap is on while it has been added more often than removed. An address of 0 is none. */
void traps_add(struct traps *traps, address at, size_t size);
void traps_remove(struct traps *traps, address at, size_t size);
