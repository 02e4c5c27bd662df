/* Finds the SQL that `gcwhy sql` runs: an operand, a file, or a named query from sql/queries/. */
#pragma once

#include "inspector/cli/command.h"

struct script {
    char *text;
    bool is_named;
    GStrv arguments; /* for its parameters */
};

/* script->text is NULL when the options give none. */
struct error *script_from_options(const struct options *options, struct script *script);
void script_clear(struct script *script);

/* Binds the script's arguments. A decimal or hexadecimal argument becomes an integer. */
struct error *script_bind(const struct script *script, sqlite3_stmt *statement);

/* Lists the named queries, with their parameters. */
void scripts_list(struct report *report);
