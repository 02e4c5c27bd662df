/* Reference-counted breakpoints and watchpoints that the library asks GDB to set. They never stop
 * the program for the user. */
#pragma once

#include "core_reader/base/range.h"

/* A size other than 0 asks for a watchpoint on that many bytes. */
typedef void breakpoint_switch(address at, size_t size, bool is_on);

struct breakpoint_set;

struct breakpoint_set *breakpoints_create(breakpoint_switch *set_enabled);
void breakpoints_destroy(struct breakpoint_set *breakpoints);

/* A breakpoint is enabled while it has been added more often than removed. Address 0 is ignored. */
void breakpoints_add(struct breakpoint_set *breakpoints, address at, size_t size);
void breakpoints_remove(struct breakpoint_set *breakpoints, address at, size_t size);
