/* Shows progress and handles Ctrl-C while a command runs. */
#pragma once

#include "inspector/output/console.h"

/* Starts showing the progress of long work. In GDB, also polls the console for Ctrl-C. */
void interruption_watch(struct console *console, bool is_in_debugger);

/* From now on, a fatal signal only cancels the work, so that temporary files can be removed. */
void interruption_defer_signals(void);

/* Restores the signal handlers, and raises any signal that was deferred. */
void interruption_end_watch(void);
