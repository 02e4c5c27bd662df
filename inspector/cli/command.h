/* The table of gcwhy's commands, and the code that runs a command for the shell or for GDB. Each
 * command is defined in inspector/commands/NAME.c. */
#pragma once

#include "inspector/cli/debugger_session.h"
#include "inspector/cli/options.h"
#include "inspector/output/report.h"

/* Marks a function of libgcwhy.so that the executable or GDB calls. */
#define EXPORTED __attribute__((visibility("default")))

enum exit_status {
    STATUS_ANSWERED,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_PARTIAL,
    STATUS_OVER_LIMIT, /* of check */
};

struct invocation {
    const struct options *options;
    struct report *report;
    const struct debugger_session *debugger; /* NULL in the shell */
};

struct command {
    const char *name;
    const char *operands;    /* for the usage line, without SOURCE; NULL if it takes none */
    const char *summary;     /* one line */
    const char *description; /* one paragraph */
    const char *example;     /* its arguments, after any SOURCE */
    unsigned option_groups;  /* a command with OPTIONS_SOURCE exists in GDB too */
    bool takes_query;        /* in GDB its operand needs no quotes */
    bool takes_address;      /* in GDB its operands are one expression */
    bool may_lack_source;
    bool passes_options_on; /* all its arguments are operands */
    struct error *(*run)(const struct invocation *invocation);
};

extern const struct command record_command, run_command, gdb_command, stats_command, sites_command,
    pauses_command, log_command, allocs_command, stack_command, heap_command, top_command,
    why_command, show_command, diff_command, verify_command, export_command, sql_command,
    explain_command, check_command, tune_command, help_command;

/* Ends with NULL. */
extern const struct command *const COMMANDS[];

struct error *command_find(const char *name, const struct command **command);

/* Runs the command named arguments[0], and prints any error. The array ends with NULL. */
enum exit_status command_execute(char **arguments, struct console *console,
                                 const struct debugger_session *debugger);

/* Prints and frees the error, which may be NULL, and returns the matching exit status. */
enum exit_status command_print_error(struct console *console, struct error *error);

/* The entry point of the executable. Takes main's arguments, and returns its exit status. */
EXPORTED int gcwhy_main(int count, char **arguments);

/* A console that prints everything to stderr, since stdout belongs to the recorded program. */
struct console *shell_error_console(void);

/* The option groups that the command accepts in the shell, or in GDB. */
unsigned command_option_groups(const struct command *command, bool is_in_debugger);

/* These are in help.c. The caller frees the returned line. */
char *command_usage(const struct command *command, bool is_in_debugger);
char *command_example(const struct command *command, bool is_in_debugger);

void command_print_help(const struct command *command, bool is_in_debugger,
                        struct console *console);
void command_print_list(struct console *console);
