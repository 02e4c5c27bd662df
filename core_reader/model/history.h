/* The recorded history of a process: its collections, pauses and allocations, with named stacks. A
 * history_reader takes it from the ring (ring.h), which the recorder writes inside the process.
 *
 * Ids count from 1 within one process and stay below 2^40; 0 means none. Timestamps are nanoseconds
 * since the epoch. A value that was not measured is -1. Strings are never freed. */
#pragma once

#include "core_reader/model/program.h"

struct stack {
    int64_t id;
    GArray *frames; /* of struct frame; never empty */
};

struct collection {
    int64_t id;
    const char *kind; /* "minor" or "major" */
    const char *cause;
    const char *reason; /* in the runtime's own words, or NULL */
    int compactions;
    int64_t start_ns;
    int64_t end_ns; /* 0 while it is not finished */
    int64_t heap_before, heap_after;
    pid_t thread;
    int64_t stack_id;
    bool exact;
};

struct pause {
    int64_t id;
    /* The collection may be unfinished, or may have been overwritten in the ring. */
    int64_t collection_id;
    const char *phase; /* "minor", "major", "marking", "sweeping", "compaction" or "other" */
    const char *cause;
    int64_t start_ns, duration_ns, cpu_ns;
    pid_t thread;
    int domain; /* -1 where the runtime has none */
    int64_t stack_id;
};

/* The totals of one call stack since recording began. Several may have the same stack and cause. */
struct stack_total {
    int64_t id;
    int64_t stack_id;
    const char *cause;
    bool exact;
    int64_t minor, major, compactions;
    int64_t pauses, pause_ns, max_pause_ns, cpu_ns;
};

/* What one call stack has allocated since sampling began. Several may have the same stack. */
struct allocation_total {
    int64_t id;
    int64_t stack_id;
    int64_t samples, bytes, live_bytes, promoted_bytes;
};

struct sampling {
    int64_t interval; /* mean bytes between samples; 1 for every allocation, 0 for off */
    const char *coverage;
    int64_t stopped_at; /* 0 unless it stopped early */
    const char *stop_reason;
    int64_t untracked_samples, untracked_bytes; /* left out of the live bytes */
};

/* The arrays hold what is new since history_clear. An element replaces any earlier element of its
 * kind with the same id. */
struct history {
    struct process process;
    int64_t started_at;
    int64_t recorded_ns;        /* until now, or in a core until the last event */
    int64_t cpu_ns;             /* of the whole process since started_at, as last sampled */
    int64_t peak_resident_size; /* the kernel's high-water mark, or 0 if it is unknown */
    int64_t overwritten_events; /* lost before they were read; the totals still count them */
    int64_t gap_events;         /* how many of those were lost after the first read */
    int64_t unseen_collections; /* counted by the runtime, but missing from the totals too */
    bool times_are_lower_bounds;
    bool times_are_disturbed; /* by breakpoints */
    struct sampling sampling;
    const struct snapshot *at_exit; /* the counters and settings at exit; NULL until then */

    GArray *stacks;      /* of struct stack */
    GArray *collections; /* of struct collection */
    GArray *pauses;      /* of struct pause */
    GArray *totals;      /* of struct stack_total */
    GArray *allocations; /* of struct allocation_total */
    GPtrArray *warnings; /* of const char *: what is missing, each given once */
};

struct history_reader;
struct ring_sample_table;

/* Finds the recorder's ring in a program. *reader is NULL when it has none. Reading does not
 * stop a live process. */
struct error *history_reader_open(struct program *program, struct history_reader **reader);

/* Reads the ring from a descriptor, which the caller still owns; this works after the process has
 * ended. Frames are named from `live`, or if that is NULL from the files that the ring lists.
 * Those are also looked for under the root directory of process `pid`, unless that is 0. */
struct error *history_reader_open_ring(int descriptor, pid_t pid, struct program *live,
                                       struct history_reader **reader);

/* Switches from the ring in a process's memory to the copy that the process sent as it exited. */
struct error *history_reader_continue_in(struct history_reader *reader, int copy);

void history_reader_destroy(struct history_reader *reader);
DEFINE_CLEANUP(history_reader)

/* Adds new events to the reader's history, and points *history to it. */
struct error *history_read(struct history_reader *reader, const struct history **history);

/* A cheaper call between two of history_read, which scans the totals of all stacks. It does the
 * same only if events could otherwise be lost, and else adds no events or totals. */
struct error *history_keep_up(struct history_reader *reader, const struct history **history);

/* Loads what is needed to name frames after the live process has ended. Call after history_read. */
struct error *history_reader_preload(struct history_reader *reader);

/* An alternative to history_read for a caller that needs only the table of sampled objects and a
 * few stacks. table->address is 0 if there is none. history_read must not be called afterwards. */
struct error *history_find_sample_table(struct history_reader *reader,
                                        struct ring_sample_table *table);

/* After history_find_sample_table, names the stack at an offset of the ring. The caller owns the
 * array of struct frame. Fails if no stack is there. */
struct error *history_name_stack(struct history_reader *reader, uint32_t offset, GArray **frames);

/* Empties the history's arrays. */
void history_clear(struct history_reader *reader);

bool history_is_empty(const struct history *history);
