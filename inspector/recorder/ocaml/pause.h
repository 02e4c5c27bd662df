/* The pause that the running thread is in. Stretches of the collector nest, and the outermost is
 * the pause. An explicit call such as Gc.compact runs several in a row, which join into one. */
#pragma once

#include "core_reader/model/ring.h"
#include "core_reader/ocaml/cause.h"

struct pause_site {
    uint32_t stack; /* 0 until pause_identify */
    bool is_exact;
    struct gc_evidence evidence;
    int32_t thread;
};

/* With each new ring. */
void pause_restart(void);

/* Returns false when nothing is being recorded; pause_leave must follow all the same. */
bool pause_enter(enum ring_phase expected);
void pause_leave(void);

bool pause_is_recorded(void);
bool pause_is_nested(void);
int64_t pause_start_ns(void);

/* Takes the stack, the first time that it is called in a pause. A pause in which it is never
 * called did no collecting, and is dropped. `is_remote`: another domain stopped this one. */
const struct pause_site *pause_identify(enum ring_phase work, bool is_remote);

/* Says what the pause worked on. It belongs to the last major collection that it finished; else to
 * the major one that it advanced; else to its minor one. An id of 0 sets only the phase. */
void pause_assign(enum ring_phase phase, uint64_t collection_id, bool finished_major);

/* Parts the pause of one explicit call from that of the next at the same site. */
void pause_begin_explicit_call(void);
