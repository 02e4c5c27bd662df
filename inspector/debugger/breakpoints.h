/* The breakpoints that we ask of a debugger. They never stop the program for the user. */
#pragma once

#include "core_reader/base/range.h"

/* A size other than 0 watches that much memory. */
typedef void breakpoint_switch(address at, size_t size, bool is_on);

struct breakpoint_set;

struct breakpoint_set *breakpoints_create(breakpoint_switch *set_enabled);
void breakpoints_destroy(struct breakpoint_set *breakpoints);

/* A breakpoint is on while it has been added more often than removed. An address of 0 is none. */
void breakpoints_add(struct breakpoint_set *breakpoints, address at, size_t size);
void breakpoints_remove(struct breakpoint_set *breakpoints, address at, size_t size);
