/* Runs a command, and drains the ring of each process under it into a database. */
#pragma once

#include "core_reader/error.h"

struct recording {
    int wait_status;     /* the command's, as from waitpid */
    bool has_database;   /* false when no process was recorded: no file was touched then */
    GPtrArray *problems; /* of struct error *: what was not recorded, and why */
};

/* Fails only before the command has started. An earlier database becomes PATH.old. */
struct error *recording_run(char *const command[], const char *path, struct recording **recording);

void recording_destroy(struct recording *recording);
DEFINE_CLEANUP(recording)

/* Ends this process as the command ended: with its exit status, or by its signal without a core. */
_Noreturn void recording_exit_like(int wait_status);
