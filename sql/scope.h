/* Narrows a database to what a report is about. Temporary tables and views take the names of the
 * stored ones, so reports need no filters of their own, and the database is not changed. */
#pragma once

#include "sql/statement.h"

struct scope {
    int64_t process;  /* a pid, or failing that a process's id; 0 for all */
    int64_t snapshot; /* 0 for the default */
    const char *part; /* the default is each process's latest with this part; all if NULL */

    int64_t since, until; /* moments; 0 for no limit */
    int64_t longer_than;  /* a duration; -1 for no limit */

    const char *under; /* a function or glob that stacks must hold, or NULL */
    GPtrArray *skips;  /* of const char *: globs of functions or files to treat as library */
};

#define SCOPE_EVERYTHING ((struct scope){.longer_than = -1})

/* Whether totals must be summed from single events. */
bool scope_filters_events(const struct scope *scope);

/* The first step, which is enough to query `processes`. */
struct error *scope_select_processes(struct database *database, int64_t process);

/* The second. Each can be taken once per connection. */
struct error *scope_apply(struct database *database, const struct scope *scope);

/* After those, chooses as if the scope had that part. */
struct error *scope_choose_snapshots(struct database *database, const char *part);
