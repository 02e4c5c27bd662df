/* One recorded process, from its start or exec to its end or next exec, with what has been read of
 * it and is not yet in the database. */
#pragma once

#include "sql/database.h"

struct recorded {
    pid_t pid;
    bool is_over; /* nothing more will be read */
    bool has_announced_exit;
    bool has_last_counters; /* a snapshot at its exit has been taken */
    bool awaits_last_copy;  /* it has ended, and its ring was only in its memory */
    int64_t process_id;     /* 0 until it has its row */
    int64_t resident_size;  /* as last sampled */
    int64_t written_at;     /* 0 has it written even if only the clocks have moved */
    const struct history *history;
    int64_t discarded_events; /* from the history, while they could not be written */
    const char *warning;      /* interned, and waits to be written */
    struct program *capture;  /* with a copy of its heap, which waits to be written */

    /* When its next heap snapshot is due. */
    int64_t next_snapshot;
    bool has_passed_size;

    /* Private. */
    int pidfd; /* -1 if it had ended already, or if the kernel is older than 5.3 */
    int memory_watch, memory_sizes;
    struct history_reader *reader;
    bool ring_outlives_it;
    struct program *namer; /* the live program, if its frames are named from that */
    struct snapshot *counters;
    GArray *samples;
};

/* Reads the ring behind a descriptor, or if that is -1 the one in the process's memory. A process
 * that we did not start may have lost its files, so `is_foreign` names its frames from memory.
 * `events` is an epoll descriptor, which becomes ready when the process ends. */
struct error *recorded_create(pid_t pid, int ring, bool is_foreign, int events,
                              struct recorded **recorded);
void recorded_destroy(struct recorded *recorded);
DEFINE_CLEANUP(recorded)

/* Whether the process has ended, or has become another program. */
bool recorded_has_gone(const struct recorded *recorded);

/* Reads what is new in the ring, and samples the resident size. */
struct error *recorded_read(struct recorded *recorded);

/* Goes on with the copy of its ring that a process hands over at its exit. */
struct error *recorded_continue_in(struct recorded *recorded, int copy);

/* While it waits at its exit, for a recorder too old to put the counters into its ring. */
struct error *recorded_read_counters(struct recorded *recorded);

struct error *recorded_write(struct recorded *recorded, struct database *database);

/* A live program that owns its target. */
struct error *live_program_open(pid_t pid, struct program **program);
void live_program_close(struct program *program);
