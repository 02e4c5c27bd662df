/* Runs a command for the shell, with output to stdout and stderr. */
#include "inspector/cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static int output_errno;

static bool write_to_stderr(G_GNUC_UNUSED enum stream stream, const char *text)
{
    return fputs(text, stderr) >= 0;
}

static bool write_to_terminal(enum stream stream, const char *text)
{
    if (stream != STREAM_REPORT)
        return write_to_stderr(stream, text);
    if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
        return true;
    output_errno = errno;
    return false;
}

static struct console *open_console(console_sink *sink, int report_descriptor)
{
    struct console *console = console_create(sink);
    console->terminal = terminal_of(report_descriptor);
    console->message_terminal = terminal_of(STDERR_FILENO);
    console->is_redirected = !isatty(report_descriptor);
    return console;
}

struct console *shell_error_console(void)
{
    return open_console(write_to_stderr, STDERR_FILENO);
}

static enum exit_status dispatch(char **arguments, struct console *console)
{
    const char *first = arguments[0];
    if (!first) {
        CLEANUP(console) struct console *errors = shell_error_console();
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
    CLEANUP(console) struct console *console = open_console(write_to_terminal, STDOUT_FILENO);
    enum exit_status status = dispatch(arguments + MIN(count, 1), console);
    console_flush(console);
    if (output_errno && output_errno != EPIPE)
        return command_print_error(
            console, error_new("cannot write the output: %s.", g_strerror(output_errno)));
    return status;
}
