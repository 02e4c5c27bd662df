/* Patches machine code so that a runtime's calls of a function go to a wrapper. This sees pauses
 * for which the runtime has no hook. No other thread may be running the patched code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct redirection {
    const void *function;
    const void *wrapper;
    /* If set, only this function's first call is redirected, and that overrides earlier rows. */
    const void *caller;
    bool is_required; /* the plan fails if `caller` makes no such call */
    bool is_repeated; /* the later calls of `caller` are redirected too */
};

struct code_range {
    uint8_t *start, *end;
};

#define NO_CODE ((struct code_range){0})

/* The plan for each purpose is made and applied separately. */
enum redirect_purpose { FOR_PAUSES, FOR_SAMPLING, REDIRECT_PURPOSES };

/* Finds the calls to patch, and changes nothing. Fails unless all are found, and so where the calls
 * are indirect, as in a runtime that is a shared library.
 * `skipped` is code that is known to have none of the calls. */
bool redirect_plan(enum redirect_purpose purpose, const struct redirection *redirections,
                   size_t count, struct code_range skipped);

/* Patches all calls of the last plan, or none where code is read-only for good. Takes no lock. */
bool redirect_as_planned(enum redirect_purpose purpose);

/* Patches a function's entry, so that every call jumps to the replacement. Fails if the system
 * forbids writing to code, or if a debugger has a breakpoint there. */
bool redirect_function(const void *function, const void *replacement);
