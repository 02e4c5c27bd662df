/* The SQL that the sql command runs: typed out, in a file, or a query that we ship. */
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

/* A decimal or hexadecimal argument becomes an integer. */
struct error *script_bind(const struct script *script, sqlite3_stmt *statement);

/* The queries that we ship, with their parameters. */
void scripts_list(struct report *report);
