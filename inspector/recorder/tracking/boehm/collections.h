/* Turns libgc's events into collections and pauses. libgc holds its lock during each event. */
#pragma once

#include "inspector/recorder/tracking/boehm/host.h"

/* libgc's GC_EventType. */
enum gc_event {
    EVENT_START,
    EVENT_MARK_START,
    EVENT_MARK_END,
    EVENT_RECLAIM_START,
    EVENT_RECLAIM_END,
    EVENT_END,
    EVENT_PRE_STOP_WORLD,
    EVENT_POST_STOP_WORLD,
    EVENT_PRE_START_WORLD,
    EVENT_POST_START_WORLD,
};

/* The host keeps one of these for each thread. */
struct boehm_pause {
    struct pause_clock clock;
    bool is_open;
    bool lasts_until_end;      /* the pause began with START */
    bool has_marked;           /* marking has finished since the world was last stopped */
    size_t total_bytes;        /* allocated by the program when the pause began */
    struct stack_mark starter; /* the frame that sent START */
    uint32_t stack;
    enum ring_phase phase;
    uint64_t collection_id;
};

/* Leaves the collections so far out of the history. */
void boehm_collections_start(void);

/* Call these before and after the program's own callback for the event, if it has one. */
void boehm_before_event(struct boehm_pause *thread, enum gc_event event);
void boehm_after_event(struct boehm_pause *thread, enum gc_event event);

/* Call where libgc calls its start callback. */
void boehm_full_collection_starts(struct boehm_pause *thread);

/* Counts the collections that sent no event. */
void boehm_count_unseen(void);
