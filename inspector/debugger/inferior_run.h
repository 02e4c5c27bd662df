/* One run of an inferior, across all its stops: the library's breakpoints, the history that they
 * record, and the calls that gc-measure measures. A run sees only the thread that has stopped. */
#pragma once

#include "inspector/debugger/calls.h"
#include "inspector/debugger/gdb_api.h"

/* The program at the session's current stop. The run owns it. */
struct error *run_program(const struct debugger_session *session, struct program **program);

/* These need a call of run_program first. */

bool run_has_recorder(struct inferior_run *run);

/* A breakpoint has been hit inside the collector, so even the recorder's times are too long. */
void run_mark_disturbed(struct inferior_run *run);

/* Records through breakpoints from now on. */
struct error *run_record(struct inferior_run *run);

/* Call run_enter at the entry of a measured function, and run_hit at a breakpoint that the library
 * has set. Both append a struct measured_call to `ended` for each call that has ended. */
struct error *run_enter(struct inferior_run *run, const char *function, GArray *ended);
struct error *run_hit(struct inferior_run *run, address at, GArray *ended);

/* These also work after the run has ended. The first and the last accept NULL. */

const struct history *run_history(const struct inferior_run *run);

/* A row for each measured function. The run owns the result. */
json_t *run_totals(struct inferior_run *run);
size_t run_count_open_calls(const struct inferior_run *run);

/* RING_TIMES_ARE_DISTURBED and RING_TIMES_ARE_LOWER_BOUNDS, for the measured times. */
uint32_t run_time_flags(const struct inferior_run *run);
