/* Finds compiled functions by the names that the reports give them. */
#pragma once

#include "core_reader/model/program.h"

struct function {
    const char *name;   /* interned */
    const char *symbol; /* lives as long as the target */
    address start;
};

/* Of struct function. A C++ name may lack its parameters, and the symbol itself works too. */
GArray *functions_named(struct program *program, const char *name);

/* Of struct function: the functions of the runtime's language whose names have this prefix. */
GArray *functions_starting(struct program *program, const char *prefix);
