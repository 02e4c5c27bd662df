/* Describes what GDB is debugging to a command that runs inside GDB. The class Session in
 * gdb/gcwhy/library.py mirrors this struct. */
#pragma once

#include "core_reader/target/target.h"

/* At most one of core_path, inferior and saved is set. */
struct debugger_session {
    const char *core_path;
    const struct debugger *inferior;
    struct database *saved; /* from gcwhy_debugger_save, when the inferior has ended */
    const char *executable; /* a path that gcwhy can open, or NULL */
    const char *sysroot;    /* or NULL */

    struct debuggee *debuggee;
    struct inferior_run *run; /* of the inferior's current or last run; may be NULL */
    uint64_t stop;            /* changes when the inferior has run, or another thread is selected */

    int64_t user_stopped_ns; /* the total time for which the user has kept this run stopped */
    size_t width;            /* of GDB's terminal; 0 for no limit */

    /* Evaluates an expression. *is_value tells whether it has the runtime's type for values.
     * Sets *is_name instead if the text can only be the name of a holder. */
    bool (*evaluate)(const char *expression, address *at, bool *is_value, bool *is_name);
};
