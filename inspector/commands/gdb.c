/* `gcwhy gdb`: starts GDB with gcwhy's extension loaded. */
#include "inspector/cli/command.h"
#include "inspector/process/installation.h"

#include <errno.h>
#include <unistd.h>

#define GDB_SCRIPT_FILE "share/gcwhy/gcwhy-gdb.py"

static struct error *run_gdb(const struct invocation *invocation)
{
    g_autofree char *script = NULL;
    TRY(installation_find(GDB_SCRIPT_FILE, &script));

    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_add(arguments, "gdb");
    g_ptr_array_add(arguments, "-ix");
    g_ptr_array_add(arguments, script);
    g_ptr_array_extend(arguments, invocation->options->operands, NULL, NULL);
    g_ptr_array_add(arguments, NULL);
    execvp("gdb", (char *const *)arguments->pdata);
    return error_advise(error_new("cannot start gdb: %s.", g_strerror(errno)),
                        "Install GDB with Python support, and put it on the PATH.");
}

const struct command gdb_command = {
    .name = "gdb",
    .operands = "[GDB_ARGUMENT...]",
    .summary = "Start GDB with the gc- commands loaded",
    .description =
        "Each report is available as gc-stats, gc-sites and so on. `gc-record` before `run` "
        "records the program's history.",
    .example = "./server core",
    .passes_options_on = true,
    .run = run_gdb,
};
