/* Points a runtime's own calls of a function at a wrapper, where no hook shows a whole pause.
 * Only a few bytes of its code change. No other thread may be running that code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redirection {
    const void *function;
    const void *wrapper;
    /* If set, only the first call from this function, in place of an earlier row's wrapper. */
    const void *caller;
};

/* Finds the calls to patch, and changes nothing. Fails unless all are found, and so where the calls
 * are indirect, as in a runtime that is a shared library. */
bool redirect_plan(const struct redirection *redirections, size_t count);

/* Patches all calls of the last plan, or none where code is read-only for good. Takes no lock. */
bool redirect_as_planned(void);

/* Makes a function jump to another instead, whoever calls it. Fails where the system forbids
 * writing to code, and where a debugger has a breakpoint in the way. */
bool redirect_function(const void *function, const void *replacement);
