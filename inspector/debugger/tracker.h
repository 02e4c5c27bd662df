/* One run of a debugger's inferior, across its ops: its breakpoints, what they record, and the calls
 * that are measured. It sees only the thread that has stopped. */
#pragma once

#include "inspector/debugger/calls.h"
#include "inspector/debugger/gdb_api.h"

/* The program as of the session's stop. It stays the run's. */
struct error *run_program(const struct debugger_session *session, struct program **program);

/* These need run_program first. */

bool run_has_recorder(struct inferior_run *run);

/* A breakpoint has been hit inside the collector, so even the recorder's times are too long. */
void run_mark_disturbed(struct inferior_run *run);

/* Records through breakpoints from now on. */
struct error *run_record(struct inferior_run *run);

/* At the entry of a measured function, and at any breakpoint. They append the struct measured_call that
 * have ended. */
struct error *run_enter(struct inferior_run *run, const char *function, GArray *ended);
struct error *run_hit(struct inferior_run *run, address at, GArray *ended);

/* These also work after the run. The run may be NULL for the first and the last. */

const struct history *tracker_history(const struct inferior_run *run);

/* A row for each measured function, which stays the run's. */
json_t *run_totals(struct inferior_run *run);
size_t run_count_open_calls(const struct inferior_run *run);

/* RING_TIMES_ARE_DISTURBED and RING_TIMES_ARE_LOWER_BOUNDS, for the measured times. */
uint32_t tracker_time_flags(const struct inferior_run *run);
