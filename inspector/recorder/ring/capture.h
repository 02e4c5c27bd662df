/* Collects a stack's frames during a walk from the innermost outwards. The walk may run on a
 * fiber's small stack, so a deep stack borrows a buffer from the ring's state. */
#pragma once

#include "core_reader/model/ring.h"

#include <stdbool.h>

/* A walk gives up after this many frames, or at RING_MAX_FRAMES if longer walks have lately used up
 * their share of the time. */
enum { MAX_WALKED_FRAMES = 100000 };

struct captured_stack {
    size_t count;
    bool is_cut;                     /* the walk gave up before the outermost frame */
    bool is_at_safe_point;           /* at an allocation or a poll, in a runtime that tells */
    bool is_costly;                  /* very many of its frames were new, and found no room */
    int64_t long_walk_cpu_ns;        /* the thread's CPU clock at frame RING_MAX_FRAMES */
    struct frame_buffer *buffer;     /* holds the frames once they outgrow `frames` */
    uint64_t frames[RING_MAX_WORDS]; /* after capture_end, the words of a ring_stack */
};

static inline void capture_begin(struct captured_stack *stack)
{
    stack->count = 0;
    stack->is_cut = stack->is_costly = stack->is_at_safe_point = false;
    stack->buffer = NULL;
}

/* For a stack that has at least RING_MAX_WORDS frames already. */
bool capture_add_deep(struct captured_stack *stack, uint64_t frame);
uint64_t capture_last_deep(const struct captured_stack *stack);

/* Returns false when the walk must stop. */
static inline bool capture_add(struct captured_stack *stack, uint64_t frame)
{
    if (stack->count >= RING_MAX_WORDS)
        return capture_add_deep(stack, frame);
    stack->frames[stack->count++] = frame;
    return true;
}

/* The frames kept so far, in no fixed order, for a caller to rewrite before capture_end. */
uint64_t *capture_kept_frames(struct captured_stack *stack, size_t *count);

/* Stores a deep stack's outer frames in the ring, and releases the buffer that it borrowed. */
void capture_end(struct captured_stack *stack);

/* Visits each frame of a stack after capture_end. */
void capture_visit(const struct captured_stack *stack, void (*visit)(uint64_t frame));
