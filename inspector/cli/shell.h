/* gcwhy as a shell command. */
#pragma once

#include "inspector/cli/command.h"

/* Takes main's arguments, and returns its exit status. */
EXPORTED int gcwhy_main(int count, char **arguments);

/* Sends every stream to stderr, for commands whose stdout is their program's. */
struct console *shell_error_console(void);
