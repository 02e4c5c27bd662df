/* Which pages a live process has touched. Private to this folder. */
#pragma once

#include "core_reader/target/target.h"

/* Of struct range, by address: the pages of the mappings that may hold anything but zeros. */
GArray *pagemap_touched(pid_t thread, const GArray *mappings);
