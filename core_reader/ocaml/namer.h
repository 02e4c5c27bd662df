/* Turns OCaml stack frames and symbols into the names in the source: `String.sub`, not
 * `camlStdlib__String__sub_123`. */
#pragma once

#include "core_reader/model/runtime.h"
#include "core_reader/ocaml/bytecode.h"
#include "core_reader/ocaml/layout.h"

#define PARTIAL_APPLICATION "(partial application)" /* the name of such a frame */

struct namer;

/* `script` is the bytecode file as the recorder saw it, or NULL. */
struct namer *namer_create(struct target *target, const struct ocaml_version *version,
                           const struct recorded_file *script);

/* These three are operations of struct runtime, which passes the namer as a void pointer. */
void namer_destroy(void *context);
void namer_preload(void *context, const struct process *process);
/* Appends the frames for a word from ocaml_frame. On an error it appends a fallback name. */
struct error *namer_add_frame(void *namer, uint64_t word, GArray *frames);

/* For the bytecode function that starts at an offset. Call it after naming that function. */
struct namesakes namer_bytecode_namesakes(const struct namer *namer, uint64_t offset);

/* A native function's name with its submodules and enclosing functions, as in stacks; or NULL if
 * that is unknown. The caller frees it. */
char *namer_full_name(const struct namer *namer, const struct symbol *symbol);

/* The function that the instruction before a return address calls, if it is a direct call. */
bool ocaml_callee(struct target *target, address return_address, struct symbol *callee);

/* Whether a symbol is that of compiled OCaml code or data, such as camlList__map_12. */
static inline bool is_ocaml_symbol(const char *symbol)
{
    return g_str_has_prefix(symbol, "caml") && g_ascii_isupper(symbol[strlen("caml")]);
}

/* `Lib.Mod.f` from `Lib__Mod.f`, and from `camlLib__Mod__f_12`. The caller frees them. */
char *name_in_source(const char *function);
char *name_of_symbol(const char *symbol);
