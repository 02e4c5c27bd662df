/* Adds up and prints the results of gc-measure. */
#pragma once

#include "inspector/debugger/inferior_run.h"

/* Adds an array of struct measured_call to the totals. Prints each, unless `report` is NULL. */
void measure_add_calls(struct inferior_run *run, const GArray *calls, struct report *report);

void measure_show_totals(struct inferior_run *run, struct report *report);
