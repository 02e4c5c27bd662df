/* What gc-measure prints. */
#pragma once

#include "inspector/debugger/tracker.h"

/* Adds the struct measured_call to the totals, and unless `report` is NULL prints a line each. */
void measure_add_calls(struct inferior_run *run, const GArray *calls, struct report *report);

void measure_show_totals(struct inferior_run *run, struct report *report);
