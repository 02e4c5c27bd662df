/* Caches what gcwhy has read of the core or stopped process that GDB is debugging, so that
 * consecutive commands read the heap only once. */
#pragma once

#include "inspector/cli/command.h"

struct debuggee {
    /* Give what GDB's breakpoints have recorded. Both accept a NULL run. */
    const struct history *(*history)(const struct inferior_run *run);
    uint32_t (*time_flags)(const struct inferior_run *run);

    struct target *target;
    struct program *program;
    struct snapshot *snapshot;
};

/* Empties the cache. GDB calls this whenever the inferior may have changed. */
EXPORTED void gcwhy_debuggee_clear(struct debuggee *debuggee);

/* Opens a new target, outside the cache, for the session's process or core. */
struct error *debuggee_open_target(const struct debugger_session *session,
                                   struct file_options files, struct target **target);

/* The cache owns the program and the snapshot. The snapshot has every part. */
struct error *debuggee_program(const struct debugger_session *session, struct program **program);
struct error *debuggee_snapshot(const struct debugger_session *session,
                                const struct snapshot **snapshot);
