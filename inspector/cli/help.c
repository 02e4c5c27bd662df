/* Builds the help texts from the tables of commands and options. */
#include "inspector/cli/command.h"

enum { USUAL_WIDTH = 80, WIDEST_PARAGRAPH = 100, OPTION_WIDTH = 20 };

/* Help text wraps even in a pipe, unlike a report's lines, which other programs parse. */
static void print_paragraph(struct console *console, const char *text)
{
    size_t width = MIN(console->terminal.width ?: USUAL_WIDTH, WIDEST_PARAGRAPH);
    while (*text) {
        g_autofree char *line = take_line(&text, width, KEEP_LONG_WORDS);
        console_printf(console, "%s\n", line);
    }
}

static char *command_line(const struct command *command, bool is_in_debugger,
                          const char *const *parts)
{
    GString *line = g_string_new(is_in_debugger ? "gc-" : "gcwhy ");
    g_string_append(line, command->name);
    for (; *parts; parts++)
        if (**parts)
            g_string_append_printf(line, " %s", *parts);
    return g_string_free(line, false);
}

char *command_usage(const struct command *command, bool is_in_debugger)
{
    unsigned groups = command_option_groups(command, is_in_debugger);
    return command_line(command, is_in_debugger,
                        (const char *[]){groups & ~OPTIONS_PROGRAM ? "[OPTION...]" : "",
                                         groups & OPTIONS_SOURCE ? "SOURCE" : "", command->operands,
                                         NULL});
}

char *command_example(const struct command *command, bool is_in_debugger)
{
    bool has_source = command_option_groups(command, is_in_debugger) & OPTIONS_SOURCE;
    return command_line(command, is_in_debugger,
                        (const char *[]){has_source ? "core" : "", command->example, NULL});
}

/* The completions of bash and GDB read these lines. */
static void print_option(void *console, const char *form, const char *help)
{
    bool is_long = strlen(form) >= OPTION_WIDTH;
    if (is_long)
        console_printf(console, "  %s\n", form);
    g_autofree char *lead = g_strdup_printf("  %-*s", OPTION_WIDTH, is_long ? "" : form);
    console_write_line(console, COLOUR_PLAIN, lead, help);
}

void command_print_help(const struct command *command, bool is_in_debugger, struct console *console)
{
    unsigned groups = command_option_groups(command, is_in_debugger);
    g_autofree char *usage = command_usage(command, is_in_debugger);
    g_autofree char *example = command_example(command, is_in_debugger);
    g_autofree char *summary = g_strconcat(command->summary, ".", NULL);
    console_write_line(console, COLOUR_PLAIN, "", summary);
    console_write(console, "\n");
    console_write_line(console, COLOUR_HEADING, "Usage: ", usage);
    console_write(console, "\n");
    print_paragraph(console, command->description);
    if (groups & OPTIONS_SOURCE)
        print_paragraph(console, SOURCE_HELP);
    if (is_in_debugger && (command->takes_address || groups & OPTIONS_UNDER_OBJECT))
        print_paragraph(console, "ADDRESS is an expression.");
    console_write(console, "\n");
    options_describe(groups, print_option, console);
    console_write(console, "\n");
    console_write_line(console, COLOUR_HEADING, "Example: ", example);
}

void command_print_list(struct console *console)
{
    print_paragraph(
        console, "gcwhy tells why a program's garbage collector ran, and what it could not free.");
    console_write(console, "\n");
    console_write_line(console, COLOUR_HEADING,
                       "Usage: ", "gcwhy COMMAND [OPTION...] [ARGUMENT...]");
    console_write(console, "\n");
    for (size_t i = 0; COMMANDS[i]; i++) {
        g_autofree char *lead = g_strdup_printf("  %-8s", COMMANDS[i]->name);
        console_write_line(console, COLOUR_PLAIN, lead, COMMANDS[i]->summary);
    }
    console_write(console, "\n");
    print_paragraph(console,
                    "A report reads a core file, a heap dump, a gcwhy database, or -p PID:");
    console_write(console, "\n"
                           "  gcwhy record -- ./program ARGUMENTS\n"
                           "  gcwhy explain gcwhy.db\n"
                           "  gcwhy explain core\n"
                           "  gcwhy export gcwhy.db -o report.html\n\n");
    print_paragraph(console,
                    "`gcwhy help COMMAND` gives a command's options, and `gcwhy --version` "
                    "the version.");
    print_paragraph(console, "Exit status: 0 success, 1 error, 2 wrong usage, 3 incomplete answer, "
                             "4 a limit of check is exceeded.");
}
