/* `gcwhy run`: executes a program with the recorder preloaded. */
#include "inspector/cli/command.h"
#include "inspector/process/launch.h"

static struct error *run_program(const struct invocation *invocation)
{
    const GPtrArray *operands = invocation->options->operands;
    if (operands->len == 0)
        return error_usage("run needs a program to start.");
    TRY(launch_set_options(operands->pdata[0], &invocation->options->recorder));
    return launch_exec((char *const *)operands->pdata);
}

const struct command run_command = {
    .name = "run",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Start a program with the recorder in it, to read later by pid or from its core",
    .description =
        "gcwhy becomes the program, so the pid, streams and exit status are the program's. Its "
        "history stays in its own memory, and nothing is written. " RECORDER_OPTIONS_HELP,
    .example = "-- ./server --port 8080",
    .option_groups = OPTIONS_PROGRAM | OPTIONS_RECORDER,
    .run = run_program,
};
