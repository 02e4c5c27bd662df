/* Reads raw events and records from the recorder's ring (ring.h). The ring may be damaged or still
 * being written, so every size and offset is checked. */
#pragma once

#include "core_reader/model/ring.h"
#include "core_reader/target/target.h"

struct ring_reader {
    struct ring_header header; /* as of the last read, with its strings terminated */
    GArray *events;            /* of struct ring_event: the events that the last read added */
    GArray *records;           /* of uint32_t: offsets of the records that it added, oldest first */
    int64_t lost_events;

    /* Private. */
    struct target *target;
    address base;
    const char *mapped;
    uint64_t size;
    GByteArray *arena_copy;
    uint64_t next_event;
    uint32_t newest_record;
    bool last_read_failed; /* the last read failed, so its events have not been used yet */
    GArray *unfinished;    /* of uint64_t: indices of events that are still being written */
};

/* *reader is NULL when the target has no ring. */
struct error *ring_reader_find(struct target *target, struct ring_reader **reader);
struct error *ring_reader_map(int descriptor, struct ring_reader **reader);
void ring_reader_destroy(struct ring_reader *reader);
DEFINE_CLEANUP(ring_reader)

/* Switches from the ring in a process's memory to a later copy of the ring in a file. */
struct error *ring_reader_continue_in(struct ring_reader *reader, int copy);

/* Reads what is new into `events` and `records`. A stack's record never comes after its events. */
struct error *ring_reader_advance(struct ring_reader *reader);

/* Whether the next read can be put off without a loss. A mapped ring outlives its process, so it
 * can wait while it is far from wrapping. A ring in a process's memory can wait only if nothing is
 * new. */
bool ring_reader_can_wait(const struct ring_reader *reader);

/* While the ring can wait, reads what is new into `records`, and leaves the events for later. */
struct error *ring_reader_advance_records(struct ring_reader *reader);

/* Reads the header again, to see whether an attached recorder still waits for its hooks. */
bool ring_reader_still_awaits(struct ring_reader *reader);

/* Whether a valid event follows the last counted one, which in a core means a damaged count. */
bool ring_reader_has_uncounted_event(const struct ring_reader *reader);

/* Copies bytes of the arena, as of the last read or later. */
struct error *ring_reader_copy(const struct ring_reader *reader, uint64_t offset, void *buffer,
                               size_t size);

/* Reads a stack record without its words. Members that the ring's version lacks are 0. */
struct error *ring_reader_stack(const struct ring_reader *reader, uint32_t offset,
                                struct ring_stack *stack);

/* Fills an empty array of uint64_t with the words of the stack record at `offset`, and those of its
 * segments. After an error, RING_GAP stands for the words that could not be read. */
struct error *ring_reader_stack_words(const struct ring_reader *reader, uint32_t offset,
                                      GArray *words);

/* Text at an offset in the arena, of `limit` bytes at most, which the caller frees. */
char *ring_reader_text(const struct ring_reader *reader, uint64_t offset, size_t limit);

/* A ring_text, interned. NULL for none. */
const char *ring_reader_intern(const struct ring_reader *reader, ring_text offset);
