/* Reads a ring that may still be written to, and trusts nothing in it. */
#pragma once

#include "core_reader/model/ring.h"
#include "core_reader/target/target.h"

struct ring_reader {
    struct ring_header header; /* as of the last read, with its strings terminated */
    GArray *events;            /* of struct ring_event: those new in the last read */
    GArray *records;           /* of uint32_t: the records new in the last read, oldest first */
    int64_t lost_events;

    /* Private. */
    struct target *target;
    address base;
    const char *mapped;
    uint64_t size;
    GByteArray *arena_copy;
    uint64_t next_event;
    uint32_t newest_record;
    bool was_cut_off;   /* the last read failed, so its events are still to be given */
    GArray *unfinished; /* of uint64_t: events that were begun, but not whole yet */
};

/* *reader is NULL when the target has no ring. */
struct error *ring_reader_find(struct target *target, struct ring_reader **reader);
struct error *ring_reader_map(int descriptor, struct ring_reader **reader);
void ring_reader_destroy(struct ring_reader *reader);
DEFINE_CLEANUP(ring_reader)

/* Has a reader of a process's memory read a later copy of the same ring from now on. */
struct error *ring_reader_continue_in(struct ring_reader *reader, int copy);

/* Every stack that a new event names is among the records so far. */
struct error *ring_reader_advance(struct ring_reader *reader);

/* Whether a late recorder is waiting for its hooks now, which is after the last read. */
bool ring_reader_still_awaits(struct ring_reader *reader);

/* Whether the slot after the last counted event holds a whole event that follows it. In a ring that
 * is no longer written to, the count is then too low. */
bool ring_reader_has_uncounted_event(const struct ring_reader *reader);

/* Copies bytes of the arena, as of the last read or later. */
struct error *ring_reader_copy(const struct ring_reader *reader, uint64_t offset, void *buffer,
                               size_t size);

/* Text at an offset in the arena, of `limit` bytes at most, which the caller frees. */
char *ring_reader_text(const struct ring_reader *reader, uint64_t offset, size_t limit);

/* A ring_text, interned. NULL for none. */
const char *ring_reader_intern(const struct ring_reader *reader, ring_text offset);
