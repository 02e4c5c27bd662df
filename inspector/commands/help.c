#include "inspector/commands/command.h"

static void list_commands(struct console *console)
{
    console_write(
        console,
        "gcwhy tells why a program's garbage collector ran, and what it could not free.\n\n"
        "Usage: gcwhy COMMAND [OPTION...] [ARGUMENT...]\n\n");
    for (size_t i = 0; COMMANDS[i]; i++)
        console_printf(console, "  %-8s%s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    console_write(console,
                  "\nA report reads a core file, a gcwhy database, or a live process (-p PID):\n\n"
                  "  gcwhy record -- ./program ARGUMENTS\n"
                  "  gcwhy sites gcwhy.db\n"
                  "  gcwhy top core\n\n"
                  "`gcwhy help COMMAND` gives a command's options, and `gcwhy --version` the "
                  "version.\n"
                  "Exit status: 0 answered, 1 could not, 2 wrong usage, 3 answered in part.\n");
}

static struct error *run_help(const struct invocation *invocation)
{
    const GPtrArray *operands = invocation->options->operands;
    if (operands->len == 0) {
        list_commands(invocation->report->console);
        return NULL;
    }
    const struct command *command = NULL;
    TRY(command_find(operands->pdata[0], &command));
    command_print_help(command, false, invocation->report->console);
    return NULL;
}

const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "List the commands, or describe one",
    .description = "In GDB, `help gc-sites` and the like do the same.\n",
    .run = run_help,
};
