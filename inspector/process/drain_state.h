/* The state of a drain (drain.h), and the functions that its files share. */
#pragma once

#include "inspector/process/drain.h"
#include "inspector/process/recorded.h"
#include "inspector/process/snapshot_job.h"

enum {
    US_PER_MS = 1000,
    DRAIN_INTERVAL_US = 20 * US_PER_MS,
    AT_ONCE = 1, /* as the time of the next snapshot: earlier than any real time */
};

struct drain {
    const char *path;
    struct drain_options options;
    bool is_attached;
    int events;
    GPtrArray *warnings;
    GPtrArray *processes; /* of struct recorded */
    GArray *losses;
    int64_t next_drain, next_write;
    pid_t awaited; /* the process whose ring drain_add is waiting for */

    /* Created with the first ring. It is NULL while a snapshot job is writing to the file. */
    struct database *database;
    bool has_database;
    int recording_lock;  /* from database_create */
    char *deletion_note; /* printed at the end, since stderr is the program's until then */
    bool has_failed;     /* to write the database; nothing more is written */
    bool is_locked_out;  /* another program had the database's write lock at the last attempt */
    bool is_finished;    /* all has been written but the mark that says so */
    struct snapshot_job *job;
    pid_t job_subject;
    int64_t size_before_job, size_of_snapshots;
};

static inline struct recorded *process_at(const struct drain *drain, size_t index)
{
    return drain->processes->pdata[index];
}

/* Writes what is due. A failure ends the recording, with a warning. */
void write_or_give_up(struct drain *drain);

/* Waits until everything that was read or copied is in the database. */
void flush_database(struct drain *drain);
void close_database(struct drain *drain);

/* While the database is locked, discards what waits to be written beyond a limit. */
void backlog_limit(struct drain *drain);

GArray *losses_create(void);

enum loss_kind { LOST_PROCESS, LOST_SNAPSHOT };

/* Counts a loss. Takes over the reason, and does nothing if that is NULL. */
void losses_add(struct drain *drain, enum loss_kind kind, struct error *reason);

/* Whether losses_write would write anything. */
bool losses_are_due(const struct drain *drain);

/* Keeps a warning in the database for each reason. */
struct error *losses_write(struct drain *drain);

/* Adds the losses to the warnings, with their counts. */
void losses_report(struct drain *drain);

void heaps_schedule(struct drain *drain, struct recorded *process);
void heaps_capture(struct drain *drain, struct recorded *process);
void heaps_capture_most_overdue(struct drain *drain);

/* A process whose copied heap has yet to be written, or NULL. */
struct recorded *heaps_find_capture(const struct drain *drain);

/* The job is the only writer of the database until heaps_end_job finds that it has ended. */
struct error *heaps_start_job(struct drain *drain, struct recorded *process);
struct error *heaps_end_job(struct drain *drain);
