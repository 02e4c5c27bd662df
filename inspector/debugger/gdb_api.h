/* What GDB's Python package calls. gdb/gcwhy/library.py mirrors these declarations, and
 * struct debugger. A function with a sink prints through it; an int is an enum exit_status. */
#pragma once

#include "inspector/cli/command.h"
#include "inspector/debugger/traps.h"

/* It must be cleared when what is debugged has changed. */
EXPORTED struct debuggee *gcwhy_debuggee_create(void);

/* One that is retired, at the end of its run, still has its history and totals. */
EXPORTED struct tracker *gcwhy_tracker_create(trap_switch *turn);
EXPORTED void gcwhy_tracker_retire(struct tracker *tracker);
EXPORTED void gcwhy_tracker_destroy(struct tracker *tracker);

/* See questions.c. */
EXPORTED void gcwhy_debugger_ask(const char *text, const struct debugger_session *session,
                                 console_sink *sink, void (*reply)(const char *text));

/* The names of the commands that exist in a debugger, and NULL after the last. */
EXPORTED const char *gcwhy_debugger_command(size_t index);

/* Runs a command, with its arguments as they were typed. */
EXPORTED int gcwhy_debugger_run(const char *name, const char *line,
                                const struct debugger_session *session, console_sink *sink);

/* Keeps an inferior's history and counters for when it has ended; or once it has, the tracker's
 * history. */
EXPORTED int gcwhy_debugger_save(const struct debugger_session *session, console_sink *sink,
                                 struct database **saved);
EXPORTED void gcwhy_debugger_discard(struct database *saved);

/* Adds the recorder to an environment, and gives `set` each NAME=VALUE that has changed.
 * `executable`, if not NULL, is checked first. */
EXPORTED int gcwhy_debugger_add_recorder(const char *executable, char **environment,
                                         void (*set)(const char *assignment), console_sink *sink);
