/* What drain.c, drain_backlog.c and drain_heaps.c share. */
#pragma once

#include "inspector/process/drain.h"
#include "inspector/process/recorded.h"
#include "inspector/process/snapshot_job.h"

enum {
    US_PER_MS = 1000,
    AT_ONCE = 1, /* for a snapshot: a moment before any other */
};

struct drain {
    const char *path;
    struct drain_options options;
    bool is_guest;
    int events;
    GPtrArray *warnings;
    GPtrArray *processes; /* of struct recorded */
    GArray *losses;
    int64_t next_drain;
    pid_t awaited; /* by drain_add, until it has come */

    /* It is made at the first ring. While a job has it, what is read waits in memory. */
    struct database *database;
    bool has_database;
    int recording_lock;  /* from database_create */
    char *deletion_note; /* printed at the end, since stderr is the program's until then */
    bool has_failed;     /* the database; nothing more is written */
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

/* While the database is locked: keeps what waits to be written within a bound. */
void backlog_limit(struct drain *drain);

GArray *losses_create(void);

enum loss_kind { LOST_PROCESS, LOST_SNAPSHOT };

/* Takes the reason, and does nothing if there is none. */
void losses_add(struct drain *drain, enum loss_kind kind, struct error *reason);

/* Keeps a warning in the database for each reason. */
struct error *losses_write(struct drain *drain);

/* Adds them to the warnings, with their counts. */
void losses_report(struct drain *drain);

void heaps_schedule(struct drain *drain, struct recorded *process);
void heaps_capture(struct drain *drain, struct recorded *process);
void heaps_capture_most_overdue(struct drain *drain);

/* A process whose copy waits for a job, or NULL. */
struct recorded *heaps_find_capture(const struct drain *drain);

/* The job has the database until heaps_end_job finds it ended. */
struct error *heaps_start_job(struct drain *drain, struct recorded *process);
struct error *heaps_end_job(struct drain *drain);
