/* Starts programs with the recorder in them. */
#pragma once

#include "core_reader/target/target.h"
#include "inspector/recorder/options.h"

/* Adds the recorder to an environment, as from g_get_environ, and keeps what it preloads. */
struct error *launch_add_recorder(char ***environment);

/* Says why the recorder cannot be loaded into a program: it is missing, static or set-id. */
struct error *launch_check(const char *program);

/* Puts the options in our own environment, for the programs that we start. Refuses those that the
 * program's runtime cannot follow; behind a wrapper, only its recorder can tell. */
struct error *launch_set_options(const char *program, const struct recorder_options *options);

/* Replaces this process with the command, with the recorder in it. Returns only when it cannot. */
struct error *launch_exec(char *const command[]);

/* Explains the errno that exec gave for a program. */
struct error *launch_failure(const char *program, int reason) RETURNS_NONNULL;

/* The file that a name would run, and that file's dynamic linker; or NULL. The caller frees it. */
char *launch_find_program(const char *name);
char *launch_find_interpreter(const char *path);

/* An executable and the libraries that it would load, as files. *target is the caller's to destroy
 * even after a failure. */
struct error *launch_open_files(const char *path, struct target **target);
