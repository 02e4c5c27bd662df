/* One process that is being recorded, with the events that have been read from its ring and are not
 * yet in the database. An exec ends one such process and starts another. */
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
    int64_t sampled_cpu_ns; /* the same */
    int64_t read_at;        /* the time of the last whole read */
    int64_t written_at;     /* the read_at of the last write; 0 forces the next */
    struct history_reader *reader;
    const struct history *history;
    int64_t discarded_events; /* from the history, while they could not be written */
    const char *warning;      /* interned, and waits to be written */
    struct program *capture;  /* with a copy of its heap, which waits to be written */

    int64_t next_snapshot; /* the time at which a heap snapshot is due, or 0 */
    bool has_passed_size;  /* that of --heap-at */

    /* Private. */
    int pidfd; /* -1 if it had ended already, or if the kernel is older than 5.3 */
    int memory_watch, memory_sizes;
    bool is_attached;
    int64_t peak_resident_size;
    char *command;         /* as last written, or NULL if it is still the ring's */
    uint64_t unseen_inode; /* the ring's, until it has been seen in the process's mappings */
    bool ring_outlives_it;
    struct program *namer; /* the live program, if frames are named from its memory */
    struct snapshot *counters;
    GArray *samples;
};

/* `ring` is the ring's descriptor, or -1 to read the ring in the process's memory. The files of a
 * process that gcwhy did not start may be gone, so under `is_attached` names come from its memory.
 * `events` is an epoll descriptor, which becomes ready when the process ends. */
struct error *recorded_create(pid_t pid, int ring, bool is_attached, int events,
                              struct recorded **recorded);
void recorded_destroy(struct recorded *recorded);
DEFINE_CLEANUP(recorded)

/* Whether the process has ended, or has become another program. */
bool recorded_has_gone(const struct recorded *recorded);

/* Whether a process that has gone still runs, as another program. */
bool recorded_has_called_exec(const struct recorded *recorded);

/* Between two writes, READ_AS_NEEDED leaves in the ring what is safe there. */
enum read_extent { READ_ALL, READ_AS_NEEDED };

/* Reads what is new in the ring, and samples the resident size. */
struct error *recorded_read(struct recorded *recorded, enum read_extent extent);

/* Goes on with the copy of its ring that a process hands over at its exit. */
struct error *recorded_continue_in(struct recorded *recorded, int copy);

/* Reads the counters of a process that waits at its exit. A recorder with ring format 1 needs this.
 */
struct error *recorded_read_counters(struct recorded *recorded);

/* Whether recorded_write would write anything. */
bool recorded_is_due(const struct recorded *recorded);
struct error *recorded_write(struct recorded *recorded, struct database *database);

/* Opens a running process and its runtime together, and closes both. */
struct error *live_program_open(pid_t pid, struct program **program);
void live_program_close(struct program *program);
