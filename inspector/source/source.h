/* Opens the source that a command reads: a database, a core, a heap dump, a live process or GDB's
 * inferior. Anything but a database is loaded into a temporary database, so that every report is a
 * query. */
#pragma once

#include "inspector/cli/command.h"

/* What a command needs from a core or process. Only reading snapshot parts stops a process. */
struct needs {
    enum {
        HISTORY_UNUSED,
        HISTORY_OPTIONAL, /* an unreadable history is a warning */
        HISTORY_REQUIRED, /* an unreadable history is an error; an absent history is not */
    } history;
    unsigned parts;
    unsigned parts_without_history;
};

struct source {
    char *name; /* for messages */
    struct database *database;
    json_t *overview;        /* the row of overview.sql; set by source_apply_scope */
    json_t *chosen_snapshot; /* the row of heap_snapshot.sql; set by heap_source_choose */
    unsigned parts;          /* the snapshot parts that the command needs */
    struct heap *heap;       /* read from the program, or loaded from the database */

    /* The rest is unset if the source is a database. */
    struct target *target; /* NULL for a heap dump */
    struct input *dump;    /* NULL for anything else */
    struct program *program;
    const struct debugger_session *debugger; /* NULL in the shell */
    bool is_borrowed;                        /* debugger->debuggee owns heap, target and program */
    struct history_reader *reader;           /* NULL without a ring */
    int64_t process_id;
    bool kept_earlier_history; /* --append kept the stored history */
};

/* The caller must destroy *source even after a failure. */
struct error *source_open(const struct invocation *invocation, struct needs needs,
                          struct source **source);

/* The two steps of source_open. Between them, the caller may set source->database. */
struct error *source_connect(const struct invocation *invocation, struct source **source);
struct error *source_load(struct source *source, struct needs needs);

/* Reads parts whose need only the history shows. Give them as parts_without_history too. */
struct error *source_add_snapshot(struct source *source, unsigned parts);

void source_destroy(struct source *source);
DEFINE_CLEANUP(source)

/* Warns if a database's recording did not finish. source_connect calls this. */
void warn_if_unfinished(const struct database *database, const char *name, struct report *report);

#define SOURCE_DUMP "dump" /* in the column processes.source */

static inline bool row_is_of_dump(const json_t *process)
{
    return g_strcmp0(row_text(process, "source"), SOURCE_DUMP) == 0;
}

/* Adds the note on what the heap dumps of a runtime lack. */
void note_dump(const char *runtime_name, struct report *report);

/* The error for a command that needs more than a heap dump has. */
struct error *refuse_dump(const struct source *source, const char *missing) RETURNS_NONNULL;

/* Frees the heap early. */
void source_drop_heap(struct source *source);

/* Applies the options that filter the database. Each process's latest snapshot with `part` is
 * chosen, or all snapshots if `part` is NULL. */
struct error *source_apply_scope(struct source *source, const struct invocation *invocation,
                                 const char *part);

/* Adds the events that a live process has recorded since the last read. */
struct error *source_read_history(struct source *source);
