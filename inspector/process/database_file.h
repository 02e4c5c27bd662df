/* The file that `record` or `export` writes: whether it is free, and what becomes of an earlier
 * one. */
#pragma once

#include "sql/database.h"

/* How long a recording waits for another program's write lock when it cannot put the write off. */
enum { LOCK_WAIT_S = 60 };

/* For when that wait was in vain. */
struct error *locked_out_error(const char *path) RETURNS_NONNULL;

/* Says why `record` could not write the file, without touching anything. */
struct error *database_file_check(const char *path);

/* Renames an earlier file to PATH.old, after renaming that to PATH.old.2, and so on up to a limit.
 * If the oldest had to go, *deletion_note says so for the user, and the caller frees it. */
struct error *database_file_set_aside(const char *path, char **deletion_note);
