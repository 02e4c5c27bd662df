/* The ring writer's state. Only this folder uses it. */
#pragma once

#include "core_reader/model/ring.h"
#include "inspector/recorder/base/atomics.h"

enum { MAX_MODULES = 256, MAX_PLUGINS = 1024 };

/* The frames that a new stack keeps when the arena is nearly full. */
enum { SHORT_STACK = 8 };

/* Holds a deep stack while one thread captures it. */
struct frame_buffer {
    bool is_taken;
    uint64_t frames[RING_MAX_FRAMES];
};

#define COPY_TEXT(field, text) memcpy(field, text, strnlen(text, sizeof(field) - 1))

/* The kernel zeroes this mapping in a child process, however the child was forked. */
extern struct ring_state {
    struct ring_header *header; /* NULL until the ring is ready */
    struct ring_event *events;
    char *arena;
    uint64_t arena_size;
    uint32_t index_slots; /* a power of two, and more than the arena has room for stacks */
    bool was_tried;
    uint64_t pause_count;
    int64_t cpu_sampled_ns;
    int64_t next_long_walk_ns; /* until then, walks stop at RING_MAX_FRAMES */
    const void *modules[MAX_MODULES];
    uint64_t plugins[MAX_PLUGINS]; /* the upper half of a hash, and a record */
    struct frame_buffer *buffers;  /* they follow the indexes */
    uint32_t buffer_count;
    uint32_t value_count;
    uint32_t indexes[]; /* two hash tables: of the stacks, and of texts, frames and segments */
} * ring_state;

/* Allocates a zeroed record that readers cannot see yet. Returns 0 if it would end past `limit`. */
uint32_t allocate_record_below(size_t size, uint64_t limit);

static inline uint32_t allocate_record(size_t size)
{
    return allocate_record_below(size, ring_state->arena_size);
}

void publish_record(uint32_t offset, enum ring_record_type type);

static inline void *record_at(uint32_t offset)
{
    return ring_state->arena + offset;
}

/* Interns a segment. Returns 0 if it is new and there is no room, which a costly stack finds
 * sooner. */
uint32_t add_segment(const struct ring_segment *segment, bool is_costly);

uint64_t hash_bytes(const char *bytes, size_t size);
