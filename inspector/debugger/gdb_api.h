/* What GDB's Python package calls. gdb/gcwhy/library.py mirrors these declarations, and
 * struct debugger. A function with a sink prints through it; an int is an enum exit_status. */
#pragma once

#include "inspector/cli/command.h"
#include "inspector/debugger/breakpoints.h"

/* What is being debugged. At most one of the first three is set. */
struct debugger_session {
    const char *core_path;
    const struct debugger *inferior;
    struct database *saved; /* from gcwhy_debugger_save, when the inferior has ended */
    const char *executable; /* a path that we can open, or NULL */
    const char *sysroot;    /* or NULL */

    struct debuggee *debuggee;
    struct inferior_run *tracker; /* of the inferior's run, or of its last one; or NULL */
    uint64_t stop; /* changes whenever the inferior, or the thread given of it, may have */

    int64_t user_stopped_ns; /* for how long in all the user has had this run stopped */
    size_t width;    /* of its terminal; 0 for no limit */

    /* The address that an expression gives, and whether its type is that of the runtime's values.
     */
    bool (*evaluate)(const char *expression, address *at, bool *is_value);
};

/* It must be cleared when what is debugged has changed. */
EXPORTED struct debuggee *gcwhy_debuggee_create(void);
EXPORTED void gcwhy_debuggee_clear(struct debuggee *debuggee);

/* One that is retired, at the end of its run, still has its history and totals. */
EXPORTED struct inferior_run *gcwhy_run_create(breakpoint_switch *set_enabled);
EXPORTED void gcwhy_run_end(struct inferior_run *run);
EXPORTED void gcwhy_run_destroy(struct inferior_run *run);

/* See questions.c. */
EXPORTED void gcwhy_debugger_request(const char *text, const struct debugger_session *session,
                                 console_sink *sink, void (*receive)(const char *text));

/* The names of the commands that exist in a debugger, and NULL after the last. */
EXPORTED const char *gcwhy_debugger_command(size_t index);

/* Runs a command, with its arguments as they were typed. */
EXPORTED int gcwhy_debugger_run(const char *name, const char *line,
                                const struct debugger_session *session, console_sink *sink);

/* Keeps an inferior's history and counters for when it has ended; or once it has, the run's
 * history. */
EXPORTED int gcwhy_debugger_save(const struct debugger_session *session, console_sink *sink,
                                 struct database **saved);
EXPORTED void gcwhy_debugger_discard(struct database *saved);

/* Adds the recorder to an environment, and gives `set` each NAME=VALUE that has changed.
 * `executable`, if not NULL, is checked first. */
EXPORTED int gcwhy_debugger_add_recorder(const char *executable, char **environment,
                                         void (*set)(const char *assignment), console_sink *sink);
