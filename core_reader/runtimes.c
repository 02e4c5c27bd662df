/* The runtimes that the reader knows. This is the one place to register a new runtime. */
#include "core_reader/model/runtime.h"

extern const struct runtime ocaml_runtime, ruby_runtime, boehm_runtime;

const struct runtime *const RUNTIMES[] = {&ocaml_runtime, &ruby_runtime, &boehm_runtime, NULL};

#define NAMES "ocaml, ruby or boehm"
const char RUNTIME_NAMES[] = NAMES;
const char RUNTIME_OPTION_HELP[] = NAMES ", if the process has several";
const char NO_RUNTIME_ADVICE[] =
    "gcwhy reads programs that use OCaml, Ruby or Boehm's libgc. If this one is a wrapper, give "
    "the process that it started. If OCaml or Ruby is linked statically, it needs its symbols.";

const struct runtime *runtime_named(const char *name)
{
    const struct runtime *const *each = RUNTIMES;
    while (*each && !g_str_equal((*each)->name, name))
        each++;
    return *each;
}
