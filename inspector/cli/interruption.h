/* Progress and Ctrl-C while a command runs. */
#pragma once

#include "inspector/output/console.h"

/* Shows long work on a terminal. In a debugger, the console's sink also reports Ctrl-C. */
void interruption_watch(struct console *console, bool is_in_debugger);

/* Until the watch ends, a signal that would end us stops the work instead, so that it can clean up.
 */
void interruption_defer_signals(void);

/* Then ends the process by such a signal, if one came. */
void interruption_end_watch(void);
