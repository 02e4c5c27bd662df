/* One run of a debugger's inferior, across its stops: its traps, what they record, and the calls
 * that are measured. It sees only the thread that has stopped. */
#pragma once

#include "inspector/debugger/calls.h"
#include "inspector/debugger/gdb_api.h"

/* The program as of the session's stop. It stays the tracker's. */
struct error *tracker_program(const struct debugger_session *session, struct program **program);

/* These need tracker_program first. */

bool tracker_finds_recorder(struct tracker *tracker);

/* A breakpoint has been hit inside the collector, so even the recorder's times are too long. */
void tracker_note_disturbance(struct tracker *tracker);

/* Records through breakpoints from now on. */
struct error *tracker_record(struct tracker *tracker);

/* At the entry of a measured function, and at any trap. They append the struct measured_call that
 * have ended. */
struct error *tracker_enter(struct tracker *tracker, const char *function, GArray *ended);
struct error *tracker_hit(struct tracker *tracker, address at, GArray *ended);

/* These also work after the run. The tracker may be NULL for the first and the last. */

const struct history *tracker_history(const struct tracker *tracker);

/* A row for each measured function, which stays the tracker's. */
json_t *tracker_totals(struct tracker *tracker);
size_t tracker_count_open_calls(const struct tracker *tracker);

/* RING_TIMES_ARE_DISTURBED and RING_TIMES_ARE_LOWER_BOUNDS, for the measured times. */
uint32_t tracker_time_flags(const struct tracker *tracker);
