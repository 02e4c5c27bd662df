/* What GDB's Python package calls. gdb/gcwhy/library.py mirrors these declarations, and
 * struct debugger. Each function prints through the sink, and returns an enum exit_status. */
#pragma once

#include "inspector/commands/command.h"

/* What is being debugged. At most one of the first three is set. */
struct debugger_session {
    const char *core_path;
    const struct debugger *inferior;
    struct database *saved; /* from gcwhy_debugger_save, when the inferior has ended */
    const char *executable; /* a path that we can open, or NULL */
    const char *sysroot;    /* or NULL */
};

/* The names of the commands that exist in a debugger, and NULL after the last. */
EXPORTED const char *gcwhy_debugger_command(size_t index);

/* Runs a command, with its arguments as they were typed. */
EXPORTED int gcwhy_debugger_run(const char *name, const char *line,
                                const struct debugger_session *session, console_sink *sink);

/* Keeps an inferior's history and counters for when it has ended. */
EXPORTED int gcwhy_debugger_save(const struct debugger_session *session, console_sink *sink,
                                 struct database **saved);
EXPORTED void gcwhy_debugger_discard(struct database *saved);

/* Adds the recorder to an environment, and gives `set` each NAME=VALUE that has changed.
 * `executable`, if not NULL, is checked first. */
EXPORTED int gcwhy_debugger_add_recorder(const char *executable, char **environment,
                                         void (*set)(const char *assignment), console_sink *sink);
