/* What the recorder saw: collections and pauses, with named stacks.
 * Ids count from 1 within one process, stay below 2^40, and 0 is none. Moments are nanoseconds
 * since the epoch. A figure that was not measured is -1. Strings are static or interned. */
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
    const char *reason; /* the runtime's own, or NULL */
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
    /* May name a collection that is not finished yet, or one that the ring has dropped. */
    int64_t collection_id;
    const char *phase; /* "minor", "major", "marking", "sweeping", "compaction" or "other" */
    const char *cause;
    int64_t start_ns, duration_ns, cpu_ns;
    pid_t thread;
    int domain; /* -1 where the runtime has none */
    int64_t stack_id;
};

/* All that was charged to a stack since recording began. Several may share a stack and a cause. */
struct stack_total {
    int64_t id;
    int64_t stack_id;
    const char *cause;
    bool exact;
    int64_t minor, major, compactions;
    int64_t pauses, pause_ns, max_pause_ns, cpu_ns;
};

/* What a stack has allocated since sampling began. Several may share a stack. */
struct allocation_total {
    int64_t id;
    int64_t stack_id;
    int64_t samples, bytes, live_bytes;
};

struct sampling {
    int64_t interval; /* the mean, in bytes; 1 for every allocation, and 0 for none */
    const char *coverage;
    int64_t stopped_at; /* 0 unless it stopped early */
    const char *stop_reason;
    int64_t untracked_samples, untracked_bytes; /* left out of the live bytes */
};

/* What is new since history_forget. A collection, pause or total with a known id replaces the old
 * one, and the later of two in one array holds. */
struct history {
    struct process process;
    int64_t started_at;
    int64_t recorded_ns;        /* to now, or in a core to the last event */
    int64_t cpu_ns;             /* of the whole process since started_at, as last sampled */
    int64_t overwritten_events; /* before they were read; the totals still count them */
    int64_t gap_events;         /* those of them that were not the oldest */
    int64_t unseen_collections; /* counted by the runtime, but missing from the totals too */
    bool times_are_lower_bounds;
    bool times_are_disturbed; /* by breakpoints */
    struct sampling sampling;
    const struct snapshot *at_exit; /* the counters and settings, once the program has left them */

    GArray *stacks;      /* of struct stack */
    GArray *collections; /* of struct collection */
    GArray *pauses;      /* of struct pause */
    GArray *totals;      /* of struct stack_total */
    GArray *allocations; /* of struct allocation_total */
    GPtrArray *warnings; /* of const char *: what is missing, each given once */
};

struct history_reader;

/* Finds the recorder's ring in a program. *reader is NULL when it has none. Reading does not
 * stop a live process. */
struct error *history_reader_open(struct program *program, struct history_reader **reader);

/* Reads the ring behind a descriptor, which stays the caller's. The ring outlives its process.
 * Frames are named from the live program, or if that is NULL from the files that the ring lists. */
struct error *history_reader_open_ring(int descriptor, struct program *live,
                                       struct history_reader **reader);

/* For the ring in a process's memory, once the process has handed over a copy at its exit. */
struct error *history_reader_continue_in(struct history_reader *reader, int copy);

void history_reader_destroy(struct history_reader *reader);
DEFINE_CLEANUP(history_reader)

/* Adds what is new to *history, which is the reader's. */
struct error *history_read(struct history_reader *reader, const struct history **history);

/* After a first read of a live program: loads what it takes to name frames once that has ended. */
struct error *history_reader_preload(struct history_reader *reader);

/* Empties the history's arrays. */
void history_forget(struct history_reader *reader);

bool history_is_empty(const struct history *history);
