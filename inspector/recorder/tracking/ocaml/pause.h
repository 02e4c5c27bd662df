/* Tracks the OCaml pause that a thread is in. The collector's phases nest, and the outermost phase
 * is the pause. The phases of an explicit call such as Gc.compact are joined into one pause. */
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

    /* The stacks whose custom blocks have asked for work that is still to be done, or 0. */
    uint32_t minor_request, slice_request;
    struct external_pause {
        uint32_t stack;              /* 0 unless custom blocks asked for the last pause */
        uint64_t frame, young_bytes; /* where that pause ran, and the minor heap's use after it */
        bool asked_for_slice;        /* that pause has itself asked for another slice */
    } external;

    /* OCaml 5's stop-the-world sections. */
    enum { OUTSIDE, LEADER, FOLLOWER } role;
    bool is_ending_cycle;
    uint64_t compactions_before;
};

/* Call for each new ring. */
void pause_restart(void);

/* Whether there is a ring, and the runtime is laid out as expected. The first call for a ring adds
 * the bytecode file to it, so the runtime must have finished starting. Changes errno. */
bool pause_check_runtime(void);

/* Interns a captured stack with the cause in `key`, and adds the files of its code to the ring. */
uint32_t pause_add_stack(const struct captured_stack *stack, struct stack_key key);

/* Returns false when nothing is being recorded; pause_leave must follow all the same. */
bool pause_enter(struct ocaml_pause *thread, enum ring_phase expected);
void pause_leave(struct ocaml_pause *thread);

static inline bool pause_is_recorded(const struct ocaml_pause *thread)
{
    return thread->depth > 0 && thread->is_recorded;
}

static inline bool pause_is_nested(const struct ocaml_pause *thread)
{
    return thread->depth > 1;
}

/* Captures the stack and the cause, once per pause. A pause that never calls this did no
 * collecting, and is dropped. `is_remote` means that another domain stopped this thread. */
const struct pause_site *pause_capture_site(struct ocaml_pause *thread, enum ring_phase work,
                                            bool is_remote);

/* Call where a new custom block asks for a minor collection or a major slice. The runtime puts that
 * work off to a later allocation, and pause_capture_site then charges it to the present stack. */
void pause_capture_request(struct ocaml_pause *thread, enum ring_phase work);

/* Links the pause to a collection: the last major collection that it finished, else the major
 * collection that it advanced, else its minor collection. An id of 0 sets only the phase. */
void pause_assign(struct ocaml_pause *thread, enum ring_phase phase, uint64_t collection_id,
                  bool finished_major);

/* Marks the start of an explicit call, so that its pause is not joined to the previous call's. */
void pause_begin_explicit_call(struct ocaml_pause *thread);
