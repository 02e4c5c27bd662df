/* Locates a runtime's variable. A stripped runtime has no symbol for most of its variables, so the
 * search tries the symbol, then DWARF, and last the runtime's machine code or data. */
#pragma once

#include "core_reader/target/target.h"

struct variable_search {
    const char *name; /* in the runtime's source */
    /* An exported function of the runtime. The variable is in the same ELF file, and DWARF is
     * searched only in that function's compilation unit. */
    const char *function;

    /* Optional. Works the address out for a stripped runtime, or returns 0. */
    address (*infer)(struct target *target, const struct variable_search *search);
    /* Whether what lies at an address can be the variable. Without it, the address must be in the
     * file's writable data. */
    bool (*is_valid)(struct target *target, address at, const struct variable_search *search);
    void *context; /* for `infer` and `is_valid` */
};

/* Sets *at to the first candidate that is valid. */
struct error *target_find_variable(struct target *target, const struct variable_search *search,
                                   address *at);
