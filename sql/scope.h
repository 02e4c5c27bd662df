/* Applies a command's filters (process, snapshot, time, function) to a database connection.
 * Temporary views hide the stored tables of the same names, so queries need no filters of their
 * own. */
#pragma once

#include "sql/statement.h"

struct scope {
    int64_t process;  /* a pid, or else an id in the table processes; 0 for all */
    int64_t snapshot; /* 0 for the default */
    const char *part; /* selects each process's latest snapshot with this part; NULL selects all */

    int64_t since, until; /* nanoseconds since the epoch; 0 for no limit */
    int64_t longer_than;  /* a duration; -1 for no limit */

    const char *under; /* a function or glob that stacks must hold, or NULL */
    GPtrArray *skips;  /* of const char *: globs of functions or files to treat as library */

    bool keeps_symbols; /* frames have their stored symbols, not the names that reports show */

    GPtrArray *application_directories; /* of const char *: the values of --app; may be NULL */
};

#define SCOPE_EVERYTHING ((struct scope){.longer_than = -1})

/* Whether the scope filters by time, so that totals must be summed from single events. */
bool scope_filters_events(const struct scope *scope);

/* Call this first. It filters only the table `processes`. */
struct error *scope_select_processes(struct database *database, int64_t process);

/* Filters the other tables. Call scope_select_processes and scope_apply once per connection. */
struct error *scope_apply(struct database *database, const struct scope *scope);

/* After scope_apply, selects the snapshots again for another part. */
struct error *scope_choose_snapshots(struct database *database, const char *part);

/* After scope_apply, finds the site of every stack once. This speeds up a report that has several
 * queries over all stacks. Stacks that are added later have no site. */
struct error *scope_store_sites(struct database *database);
