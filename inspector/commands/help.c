/* `gcwhy help`: lists the commands, or describes one. */
#include "inspector/cli/command.h"

static struct error *run_help(const struct invocation *invocation)
{
    const GPtrArray *operands = invocation->options->operands;
    if (operands->len == 0) {
        command_print_list(invocation->report->console);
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
    .description = "In GDB, `help gc-sites` and the like do the same.",
    .example = "sites",
    .run = run_help,
};
