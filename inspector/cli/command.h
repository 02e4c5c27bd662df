/* The table of commands, which the shell and GDB share, and what running one involves. */
#pragma once

#include "inspector/cli/options.h"
#include "inspector/output/report.h"
#include "inspector/cli/debugger_session.h"

/* What libgcwhy.so offers to the executable and to GDB. */
#define EXPORTED __attribute__((visibility("default")))

enum exit_status {
    STATUS_ANSWERED,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_IN_PART,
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
    unsigned option_groups;  /* those with OPTIONS_SOURCE exist in GDB too */
    bool takes_query;        /* in GDB its operand needs no quotes */
    bool takes_address;      /* in GDB its operands are one expression */
    bool may_lack_source;
    bool passes_options_on; /* all its arguments are operands */
    struct error *(*run)(const struct invocation *invocation);
};

extern const struct command record_command, run_command, gdb_command, stats_command, sites_command,
    pauses_command, log_command, allocs_command, stack_command, heap_command, top_command,
    why_command, show_command, diff_command, verify_command, export_command, sql_command,
    help_command;

/* Ends with NULL. */
extern const struct command *const COMMANDS[];

struct error *command_find(const char *name, const struct command **command);

/* arguments[0] is the command's name, and NULL ends them. Prints any error. */
enum exit_status command_execute(char **arguments, struct console *console,
                                 const struct debugger_session *debugger);

/* Prints an error, if there is one, and drops it. */
enum exit_status command_conclude(struct console *console, struct error *error);

/* The groups of options that the shell offers for it, or a debugger. */
unsigned command_option_groups(const struct command *command, bool is_in_debugger);

/* Each is one line, which the caller frees. */
char *command_usage(const struct command *command, bool is_in_debugger);
char *command_example(const struct command *command, bool is_in_debugger);

void command_print_help(const struct command *command, bool is_in_debugger,
                        struct console *console);
