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

/* All or nothing. Fails where the system forbids writing to code, and where the calls are not
 * direct, as in a runtime that is a shared library. */
bool redirect_calls(const struct redirection *redirections, size_t count);

/* The same in two steps, of which the first changes nothing and the second takes no lock. */
bool redirect_plan(const struct redirection *redirections, size_t count);
bool redirect_as_planned(void);

/* Makes a function jump to another instead, whoever calls it. Fails where the system forbids
 * writing to code, and where a debugger has a breakpoint in the way. */
bool redirect_function(const void *function, const void *replacement);
