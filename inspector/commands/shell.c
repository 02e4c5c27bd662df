#include "inspector/commands/shell.h"

#include <errno.h>
#include <stdio.h>

static int output_errno;

bool shell_write_to_stderr(G_GNUC_UNUSED enum stream stream, const char *text)
{
    return fputs(text, stderr) >= 0;
}

static bool write_to_terminal(enum stream stream, const char *text)
{
    if (stream != STREAM_REPORT)
        return shell_write_to_stderr(stream, text);
    if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
        return true;
    output_errno = errno;
    return false;
}

static enum exit_status dispatch(char **arguments, struct console *console)
{
    const char *first = arguments[0];
    if (!first) {
        CLEANUP(console) struct console *errors = console_create(shell_write_to_stderr);
        command_execute((char *[]){"help", NULL}, errors, NULL);
        return STATUS_USAGE;
    }
    if (g_str_equal(first, "--version")) {
        console_write(console, "gcwhy " GCWHY_VERSION "\n");
        return STATUS_ANSWERED;
    }
    if (g_str_equal(first, "--help") || g_str_equal(first, "-h"))
        arguments[0] = "help";
    return command_execute(arguments, console, NULL);
}

int gcwhy_main(int count, char **arguments)
{
    CLEANUP(console) struct console *console = console_create(write_to_terminal);
    enum exit_status status = dispatch(arguments + MIN(count, 1), console);
    console_flush(console);
    if (output_errno && output_errno != EPIPE)
        return command_conclude(
            console, error_new("cannot write the output: %s.", g_strerror(output_errno)));
    return status;
}
