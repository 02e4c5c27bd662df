/* Finds the files that the OCaml compiler wrote for a program, and has them read by a script that
 * runs on the user's own compiler (see reader/). */
#pragma once

#include "core_reader/ocaml/ocaml.h"

#include <jansson.h>

struct build_files {
    GString *request; /* for the script; reader/files.ml has the format */
    GString *stamps;  /* changes whenever one of the files does */
    char *directory;  /* the first that was searched, for messages */
    bool are_foreign; /* some were left out, since they belong to another user */
};

/* False if the program has no build files. The caller clears *files in any case. */
bool build_files_find(const struct ocaml *ocaml, struct build_files *files);
void build_files_clear(struct build_files *files);

/* Runs the script, or takes its answer from the user's cache. reader/fields.ml has the format. */
struct error *build_files_read(const struct ocaml *ocaml, const struct build_files *files,
                               json_t **answer);
