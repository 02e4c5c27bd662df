/* Tells the user's own OCaml modules from those of the standard library and of common libraries.
 * It goes by names alone, since a database has nothing else. */
#pragma once

#include "core_reader/model/heap.h"

/* Takes a type, such as "closure Lwt.callback", or a holder, such as "Shop.Audit field 2". */
enum code_origin ocaml_origin_of(const char *name);

/* Whether a function is of a well-known library other than the standard one, such as Lwt. */
bool ocaml_is_in_common_library(const char *name);
