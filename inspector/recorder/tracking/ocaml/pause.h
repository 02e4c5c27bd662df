/* The pause that the running thread is in. Stretches of the collector nest, and the outermost is
 * the pause. An explicit call such as Gc.compact runs several in a row, which join into one. */
#pragma once

#include "inspector/recorder/tracking/ocaml/host.h"

struct pause_site {
    uint32_t stack; /* 0 until pause_capture_site */
    bool is_exact;
    struct gc_evidence evidence;
    int32_t thread;
};

/* The host keeps one of these for each thread. */
struct ocaml_pause {
    unsigned depth; /* of nested phases */
    unsigned ring_generation;
    bool is_recorded;
    struct pause_clock clock;
    struct pause_site site;
    enum ring_phase phase;
    uint64_t collection_id;
    bool finished_major;
    bool is_new_call;
    uint64_t last_trigger;   /* the last pause's innermost frame, unless its work was deferred */
    struct ring_event call;  /* the pause of the explicit call so far */
    struct ring_event minor; /* the minor collection that this thread leads */

    /* OCaml 5's stop-the-world sections. */
    enum { OUTSIDE, LEADER, FOLLOWER } role;
    bool is_ending_cycle;
    uint64_t compactions_before;
};

/* With each new ring. */
void pause_restart(void);

/* Returns false when nothing is being recorded; pause_leave must follow all the same. */
bool pause_enter(struct ocaml_pause *thread, enum ring_phase expected);
void pause_leave(struct ocaml_pause *thread);

bool pause_is_recorded(struct ocaml_pause *thread);
bool pause_is_nested(struct ocaml_pause *thread);

/* Takes the stack, the first time that it is called in a pause. A pause in which it is never
 * called did no collecting, and is dropped. `is_remote`: another domain stopped this one. */
const struct pause_site *pause_capture_site(struct ocaml_pause *thread, enum ring_phase work, bool is_remote);

/* Says what the pause worked on. It belongs to the last major collection that it finished; else to
 * the major one that it advanced; else to its minor one. An id of 0 sets only the phase. */
void pause_assign(struct ocaml_pause *thread, enum ring_phase phase, uint64_t collection_id, bool finished_major);

/* Parts the pause of one explicit call from that of the next at the same site. */
void pause_begin_explicit_call(struct ocaml_pause *thread);
