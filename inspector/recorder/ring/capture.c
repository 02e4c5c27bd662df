#include "inspector/recorder/ring/capture.h"

#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/ring/writer.h"

#include <string.h>

/* Frames kept at each end of a stack that is too deep to keep whole. */
enum { END_FRAMES = RING_MAX_FRAMES / 2 };

/* From this depth on, sharing outer frames saves more room than it costs time. */
enum { SHARED_DEPTH = 48 };

/* The innermost frames that a stack keeps when the arena has no room for its segments. */
enum { INNER_FRAMES = 64 };

/* Walking beyond RING_MAX_FRAMES may take a twentieth of the time. Up to a second's share can be
 * saved up, so that an occasional long walk is always finished. */
enum { LONG_WALK_SHARE = 20, MOST_SAVED_NS = 1000 * NS_PER_MS };

static bool begin_long_walk(struct captured_stack *stack)
{
    if (clock_ns(CLOCK_MONOTONIC) < LOAD(ring_state->next_long_walk_ns))
        return false;
    stack->long_walk_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return true;
}

static void end_long_walk(const struct captured_stack *stack)
{
    int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - stack->long_walk_cpu_ns;
    int64_t earliest_ns = clock_ns(CLOCK_MONOTONIC) - MOST_SAVED_NS;
    if (LOAD(ring_state->next_long_walk_ns) < earliest_ns)
        STORE(ring_state->next_long_walk_ns, earliest_ns);
    ADD(ring_state->next_long_walk_ns, cost_ns * LONG_WALK_SHARE);
}

/* Returns NULL if other threads have them all. */
static struct frame_buffer *borrow_buffer(void)
{
    for (uint32_t i = 0; ring_is_open() && i < ring_state->buffer_count; i++) {
        struct frame_buffer *buffer = &ring_state->buffers[i];
        if (!__atomic_exchange_n(&buffer->is_taken, true, __ATOMIC_ACQUIRE))
            return buffer;
    }
    return NULL;
}

/* A buffer's second half is circular, so it ends up with the outermost frames. */
static uint64_t *slot_at(struct frame_buffer *buffer, size_t depth)
{
    return &buffer->frames[depth < END_FRAMES ? depth : END_FRAMES + depth % END_FRAMES];
}

bool capture_add_deep(struct captured_stack *stack, uint64_t frame)
{
    if (!stack->buffer) {
        stack->buffer = borrow_buffer();
        if (stack->buffer)
            memcpy(stack->buffer->frames, stack->frames, sizeof stack->frames);
    }
    stack->is_cut = !stack->buffer || stack->count == MAX_WALKED_FRAMES ||
                    (stack->count == RING_MAX_FRAMES && !begin_long_walk(stack));
    if (!stack->is_cut)
        *slot_at(stack->buffer, stack->count++) = frame;
    return !stack->is_cut;
}

uint64_t capture_last_deep(const struct captured_stack *stack)
{
    size_t last = stack->count - 1;
    return stack->buffer ? *slot_at(stack->buffer, last) : stack->frames[last];
}

uint64_t *capture_kept_frames(struct captured_stack *stack, size_t *count)
{
    *count = stack->count < RING_MAX_FRAMES ? stack->count : RING_MAX_FRAMES;
    return stack->buffer ? stack->buffer->frames : stack->frames;
}

/* A word of the stack as it is stored, with RING_GAP for the frames that were dropped. */
static uint64_t word_at(const struct captured_stack *stack, size_t index)
{
    if (stack->count <= RING_MAX_FRAMES || index < END_FRAMES)
        return stack->buffer ? stack->buffer->frames[index] : stack->frames[index];
    if (index == END_FRAMES)
        return RING_GAP;
    return *slot_at(stack->buffer, stack->count - (RING_MAX_FRAMES + 1 - index));
}

/* Interns segments from the outer end, so that stacks with the same callers share them, for as long
 * as they are known or there is room. Returns the innermost, or 0 if there is none, and how many
 * words remain inside it. */
static uint32_t add_segments(const struct captured_stack *stack, size_t *remaining)
{
    struct ring_segment segment = {.outer = 0};
    *remaining = stack->count > RING_MAX_FRAMES ? RING_MAX_FRAMES + 1 : stack->count;
    for (; *remaining >= SHORT_STACK + RING_SEGMENT_FRAMES; *remaining -= RING_SEGMENT_FRAMES) {
        for (size_t i = 0; i < RING_SEGMENT_FRAMES; i++)
            segment.frames[i] = word_at(stack, *remaining - RING_SEGMENT_FRAMES + i);
        uint32_t added = add_segment(&segment, *remaining > RING_MAX_WORDS);
        if (!added)
            break;
        segment.outer = added;
    }
    return (uint32_t)segment.outer;
}

void capture_end(struct captured_stack *stack)
{
    if (stack->count < SHARED_DEPTH || !ring_is_open())
        return;
    size_t inner;
    uint32_t segment = add_segments(stack, &inner);
    if (stack->count > RING_MAX_FRAMES)
        end_long_walk(stack);
    stack->is_costly = inner > RING_MAX_WORDS;
    stack->count = inner < INNER_FRAMES ? inner : INNER_FRAMES;
    if (stack->buffer) {
        memcpy(stack->frames, stack->buffer->frames, stack->count * sizeof *stack->frames);
        STORE(stack->buffer->is_taken, false);
        stack->buffer = NULL;
    }
    if (!segment) {
        stack->is_cut |= inner > INNER_FRAMES;
        return;
    }
    if (inner > INNER_FRAMES)
        stack->frames[stack->count++] = RING_GAP;
    stack->frames[stack->count++] = ring_link_to(segment);
}

void capture_visit(const struct captured_stack *stack, void (*visit)(uint64_t frame))
{
    uint64_t outer = stack->count ? ring_linked_segment(stack->frames[stack->count - 1]) : 0;
    for (size_t i = 0; i < stack->count - (outer != 0); i++) {
        if (stack->frames[i] != RING_GAP)
            visit(stack->frames[i]);
    }
    while (outer) {
        const struct ring_segment *segment = record_at((uint32_t)outer);
        for (size_t i = 0; i < RING_SEGMENT_FRAMES; i++) {
            if (segment->frames[i] != RING_GAP)
                visit(segment->frames[i]);
        }
        outer = segment->outer;
    }
}
