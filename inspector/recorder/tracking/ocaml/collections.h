/* Records each collection once, by the runtime's own counters, from inside a recorded pause. */
#pragma once

#include "inspector/recorder/tracking/ocaml/pause.h"

/* What the runtime has counted so far is not part of the history. */
void collections_count_from_now(void);

/* Around a minor collection. Of the domains that take part, one is its leader and is charged. */
void collections_begin_minor(struct ocaml_pause *thread, bool is_leader, bool is_for_cycle);
void collections_end_minor(struct ocaml_pause *thread, bool is_leader);

/* Between the two: the leader may not be the domain that triggered it. */
void collections_mark_minor_uncertain(struct ocaml_pause *thread);

/* Before work on the major cycle. The first slice that no explicit call ran is its trigger. */
void collections_advance_major(struct ocaml_pause *thread, bool is_remote);

/* Records the cycles and compactions that have ended since the last call. `were_seen` is false when
 * they may have ended outside this pause. No other thread may be calling it. */
void collections_record_finished(struct ocaml_pause *thread, bool were_seen);

/* The same outside any pause, as the program exits. */
void collections_record_at_exit(void);

/* Forgets what refers to the parent's ring. */
void collections_restart(void);
