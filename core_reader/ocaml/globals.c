/* Finds the runtime's variables. */
#include "core_reader/ocaml/ocaml.h"

struct error *ocaml_symbol(struct target *target, const char *name, address *at)
{
    struct symbol symbol;
    if (!target_symbol(target, name, &symbol))
        return error_new("the program's runtime has no %s, so it is not a stock OCaml.", name);
    *at = symbol.start;
    return NULL;
}

struct error *ocaml_global(struct target *target, const char *name, uint64_t *word)
{
    address at = 0;
    TRY(ocaml_symbol(target, name, &at));
    return error_context(target_read_word(target, at, word), "cannot read %s", name);
}
