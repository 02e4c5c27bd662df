/* A build tool that prints the man page, from the same tables as `gcwhy help`. */
#include "inspector/cli/command.h"

#include <stdio.h>

static const char *const OPENING =
    ".TH GCWHY 1 \"\" \"gcwhy " GCWHY_VERSION "\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "gcwhy \\- tell why a garbage collector ran, and what holds memory\n"
    ".SH SYNOPSIS\n"
    ".B gcwhy\n"
    "COMMAND [OPTION...] [ARGUMENT...]\n"
    ".SH DESCRIPTION\n"
    "gcwhy shows which call sites triggered the collections of an OCaml, Ruby or Boehm GC program, "
    "how long the pauses were, and what retains its heap. The program needs no rebuild, and may be "
    "stripped. History starts with \\fBrecord\\fR or \\fBrun\\fR. Counters, stacks and the heap "
    "can be "
    "read from any process or core.\n"
    ".PP\n"
    "In GDB, each report is available as \\fBgc\\-\\fINAME\\fR, beside \\fBgc\\-record\\fR, "
    "\\fBgc\\-break\\fR and \\fBgc\\-measure\\fR.\n"
    ".PP\n";

static const char *const CLOSING =
    ".SH EXIT STATUS\n"
    "0 success; 1 error; 2 wrong usage; 3 the answer is incomplete, and a warning says what is "
    "missing; 4 a limit of \\fBcheck\\fR is exceeded. With a program to start, \\fBrecord\\fR and "
    "\\fBrun\\fR end as it does.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nUnless it is empty, a terminal gets no colour.\n"
    ".TP\n.B TMPDIR\nWhere large temporary files go, instead of /var/tmp.\n"
    ".TP\n.B GCWHY_RING_EVENTS\nHow many individual events a recorded program keeps in its "
    "memory.\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers of debug files. Without it, nothing uses the network.\n"
    ".TP\n.B DEBUGINFOD_TIMEOUT\nSeconds that a command waits for those servers in all, instead of "
    "5.\n"
    ".SH SEE ALSO\n"
    ".BR gdb (1),\n.BR core (5),\n.BR sqlite3 (1).\n"
    "The manual starts at share/doc/gcwhy/README.md under the installation's prefix, such as "
    "/usr.\n";

/* Hyphens and quotes stay ASCII, so that they can be copied. */
static void print_line(const char *lead, const char *text)
{
    static const char *const ESCAPES[][2] = {
        {"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}};
    g_autoptr(GString) line = g_string_new(text);
    for (size_t i = 0; i < G_N_ELEMENTS(ESCAPES); i++)
        g_string_replace(line, ESCAPES[i][0], ESCAPES[i][1], 0);
    printf("%s\\&%s\n", lead, line->str);
}

static void print_option(G_GNUC_UNUSED void *context, const char *form, const char *help)
{
    print_line(".TP\n.B ", form);
    print_line("", help);
}

static void print_command(const struct command *command)
{
    g_autofree char *usage = command_usage(command, false);
    g_autofree char *example = command_example(command, false);
    g_autofree char *text = g_strconcat(command->summary, ". ", command->description, NULL);
    print_line(".SS ", usage);
    print_line("", text);
    options_describe(command->option_groups, print_option, NULL);
    print_line(".PP\nExample:\n.B ", example);
}

int main(void)
{
    print_line(OPENING, SOURCE_HELP);
    puts(".SH COMMANDS");
    for (size_t i = 0; COMMANDS[i]; i++)
        print_command(COMMANDS[i]);
    return fputs(CLOSING, stdout) < 0 || fflush(stdout) != 0;
}
