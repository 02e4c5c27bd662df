/* What a report reads: a database, or a core, process or inferior that is loaded into one. */
#pragma once

#include "inspector/cli/command.h"

/* What to read from a program. A live one is stopped only for a snapshot's parts. */
struct needs {
    enum {
        HISTORY_UNUSED,
        HISTORY_OPTIONAL, /* one that cannot be read becomes a row of `warnings` */
        HISTORY_REQUIRED, /* one that cannot be read is an error, but there may be none */
    } history;
    unsigned parts;
    unsigned parts_without_history;
};

struct source {
    char *name; /* for messages */
    struct database *database;
    json_t *overview;        /* the row of sql/reports/overview.sql, once narrowed */
    json_t *chosen_snapshot; /* that of heap_snapshot.sql, in a report on the heap */
    unsigned parts;          /* that were asked for */
    struct heap *heap;       /* a program's, or one that was loaded */

    /* For a program only. */
    struct target *target;
    struct program *program;
    const struct debugger_session *debugger; /* if it is read through one */
    bool is_borrowed;                        /* the heap, target and program are its debuggee's */
    struct history_reader *reader;           /* NULL without a ring */
    int64_t process_id;
    bool kept_earlier_history; /* the database had one of this process, and the ring less */
};

/* *source is the caller's to destroy even after a failure. */
struct error *source_open(const struct invocation *invocation, struct needs needs,
                          struct source **source);

/* The two halves of source_open. Between them, a program's source can be given its database. */
struct error *source_connect(const struct invocation *invocation, struct source **source);
struct error *source_load(struct source *source, struct needs needs);

void source_destroy(struct source *source);
DEFINE_CLEANUP(source)

/* Warns if a database's recording broke off. source_connect does that for every source. */
void warn_if_unfinished(const struct database *database, const char *name, struct report *report);

/* Frees the heap early. */
void source_drop_heap(struct source *source);

/* Applies the options that choose and filter. Snapshots are each process's latest with the part,
 * or all if that is NULL. */
struct error *source_narrow(struct source *source, const struct invocation *invocation,
                            const char *part);

/* Adds what is new in a live process's history. */
struct error *source_read_history(struct source *source);
