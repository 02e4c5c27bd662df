/* The file that `record` writes, which takes the place of an earlier one. */
#pragma once

#include "sql/database.h"

/* Says why the file could not be written, without touching anything. */
struct error *database_file_check(const char *path);

/* Renames an earlier file to PATH.old, and creates the database. */
struct error *database_file_replace(const char *path, struct database **database);
