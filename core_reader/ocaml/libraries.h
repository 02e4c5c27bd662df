/* Tells the user's own OCaml modules from those of the standard library and of common libraries.
 * It goes by names alone, since a database has nothing else. */
#pragma once

#include "core_reader/model/heap.h"

/* Takes a type, such as "closure Lwt.callback", or a holder, such as "Shop.Audit field 2". */
enum code_origin ocaml_origin_of(const char *name);

/* See struct source_conventions. */
bool ocaml_is_vendored(const char *file);
bool ocaml_has_library_name(const char *function, const char *file);
const char *ocaml_enclosing_function(const char *function);
