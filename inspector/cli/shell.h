/* The entry point of gcwhy as a shell command, with output to stdout and stderr. */
#pragma once

#include "inspector/cli/command.h"

/* Takes main's arguments, and returns its exit status. */
EXPORTED int gcwhy_main(int count, char **arguments);

/* A console that prints everything to stderr, since stdout belongs to the recorded program. */
struct console *shell_error_console(void);
