/* What has been read of a debugger's core, or of its inferior at one stop. */
#pragma once

#include "inspector/debugger/gdb_api.h"

/* Opens a new target for the session's process or core. */
struct error *debuggee_open_target(const struct debugger_session *session,
                                   struct file_options files, struct target **target);

/* These stay the debuggee's, until it is cleared. */
struct error *debuggee_program(const struct debugger_session *session, struct program **program);

/* With every part, so that the heap is read once whatever is asked next. */
struct error *debuggee_snapshot(const struct debugger_session *session,
                                const struct snapshot **snapshot);
