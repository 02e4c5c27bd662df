/* The functions of libgcwhy.so that the GDB extension calls. gdb/gcwhy/library.py mirrors these
 * declarations. A function prints through its `sink`, and an int result is an enum exit_status. */
#pragma once

#include "inspector/cli/command.h"
#include "inspector/debugger/breakpoints.h"

/* A debuggee caches what has been read. Clear it whenever the inferior or the core changes. */
EXPORTED struct debuggee *gcwhy_debuggee_create(void);

/* A run that has ended keeps its history and totals until it is destroyed. */
EXPORTED struct inferior_run *gcwhy_run_create(breakpoint_switch *set_enabled);
EXPORTED void gcwhy_run_end(struct inferior_run *run);
EXPORTED void gcwhy_run_destroy(struct inferior_run *run);

/* Serves a JSON request, and passes the JSON reply to `receive`. See gdb_requests.c. */
EXPORTED void gcwhy_debugger_request(const char *text, const struct debugger_session *session,
                                     console_sink *sink, void (*receive)(const char *text));

/* The name of a command that is available in GDB; NULL past the last index. */
EXPORTED const char *gcwhy_debugger_command(size_t index);

/* Runs a command, with its arguments as they were typed. */
EXPORTED int gcwhy_debugger_run(const char *name, const char *line,
                                const struct debugger_session *session, console_sink *sink);

/* Saves a live inferior's history and counters for use after its exit. If it has exited already,
 * saves the history that breakpoints recorded. */
EXPORTED int gcwhy_debugger_save(const struct debugger_session *session, console_sink *sink,
                                 struct database **saved);
EXPORTED void gcwhy_debugger_discard(struct database *saved);

/* Adds the recorder to an environment, and gives `set` each NAME=VALUE that has changed.
 * `executable`, if not NULL, is checked first. */
EXPORTED int gcwhy_debugger_add_recorder(const char *executable, char **environment,
                                         void (*set)(const char *assignment), console_sink *sink);
