/* Records each OCaml collection once, going by the runtime's own counters. The functions that take
 * a thread must be called inside a recorded pause. */
#pragma once

#include "inspector/recorder/tracking/ocaml/pause.h"

/* Leaves the collections so far out of the history. */
void collections_count_from_now(void);

/* Call around a minor collection, in every domain. The collection is charged to the leader. */
void collections_begin_minor(struct ocaml_pause *thread, bool is_leader, bool is_for_cycle);
void collections_end_minor(struct ocaml_pause *thread, bool is_leader);

/* Call during a minor collection whose leader may not be the domain that triggered it. */
void collections_mark_minor_uncertain(struct ocaml_pause *thread);

/* Call before work on the major cycle. The first slice outside an explicit call is its trigger. */
void collections_advance_major(struct ocaml_pause *thread, bool is_remote);

/* Records the cycles and compactions that have ended since the last call. `were_seen` is false if
 * they may have ended outside this pause. Only one thread may call this at a time. */
void collections_record_finished(struct ocaml_pause *thread, bool were_seen);

/* Records the remaining collections when the program exits, outside any pause. */
void collections_record_at_exit(void);

/* Drops the references to the parent's ring, in a forked child. */
void collections_restart(void);
