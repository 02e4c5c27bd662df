/* Names OCaml code as its source does: `String.sub`, not `camlStdlib__String__sub_123`. */
#pragma once

#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/layout.h"

struct namer;

/* `script` is the bytecode file as the recorder saw it, or NULL. */
struct namer *namer_create(struct target *target, const struct ocaml_version *version,
                           const struct recorded_file *script);
void namer_destroy(struct namer *namer);

void namer_preload_bytecode(struct namer *namer);

/* Appends the frames for a word from ocaml_frame. On an error it appends the best that it has. */
struct error *namer_add_frame(struct namer *namer, uint64_t word, GArray *frames);

/* `Lib.Mod.f` from `Lib__Mod.f`, and from `camlLib__Mod__f_12`. The caller frees them. */
char *name_in_source(const char *function);
char *name_of_symbol(const char *symbol);
