/* Makes way for a new database without destroying an earlier one of the same name. */
#pragma once

#include "sql/database.h"

/* Says why `record` could not write the file, without touching anything. */
struct error *database_file_check(const char *path);

/* Renames an earlier file to PATH.old, after renaming that to PATH.old.2, and so on up to a limit.
 * If the oldest had to go, *deletion_note says so for the user, and the caller frees it. */
struct error *database_file_set_aside(const char *path, char **deletion_note);
