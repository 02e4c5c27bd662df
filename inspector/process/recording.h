/* The main loop of `gcwhy record`: it starts a command or attaches to a process, and records that
 * process and its descendants into a database. */
#pragma once

#include "inspector/process/drain.h"

struct recording_options {
    const char *path; /* an earlier database becomes PATH.old */
    struct drain_options drain;

    char *const *command; /* or NULL, to attach to `pid` */
    pid_t pid;
    int64_t duration_ns; /* or 0, for as long as it runs or until Ctrl-C */
    bool is_forced;
    int64_t sampling_interval; /* as in struct recorder_options */
};

struct recording {
    int wait_status;              /* a command's, as from waitpid */
    bool has_database;            /* false when no process was recorded: no file was touched then */
    bool has_unrecorded_children; /* see process_tree.h */
    GPtrArray *warnings;          /* of struct error *: what was not recorded, and why */
};

/* Fails only before the command has started, or before the process is being recorded. */
struct error *recording_run(const struct recording_options *options, struct recording **recording);

void recording_destroy(struct recording *recording);
DEFINE_CLEANUP(recording)

/* Ends this process as the command ended: with its exit status, or by its signal without a core. */
_Noreturn void recording_exit_like(int wait_status);
