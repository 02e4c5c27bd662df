/* The versions of the database's schema. A database of an older version is read as it is, and is
 * upgraded only when gcwhy writes to it. */
#pragma once

#include "sql/statement.h"

#define APPLICATION_ID 0x67637779 /* "gcwy" */

enum { OLDEST_SCHEMA_VERSION = 1, SCHEMA_VERSION = 2 };

/* Brings a writable database to SCHEMA_VERSION. An empty database has version 0. */
struct error *schema_upgrade(struct database *database);

/* Runs a script that may read `main.TABLE` as the newest version has it. Where an older database
 * lacks a table or a column, the script finds an empty table or NULL. */
struct error *schema_run_adapted(struct database *database, const char *script);
