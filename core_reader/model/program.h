/* A program is a target (a core or a process) together with the runtime that was found in it.
 * Commands read snapshots and values through these functions, whatever the runtime. */
#pragma once

#include "core_reader/model/printed_value.h"
#include "core_reader/model/snapshot.h"
#include "core_reader/model/unsupported_options.h"
#include "core_reader/target/target.h"

/* The strings are static or interned. */
struct process {
    pid_t pid;
    pid_t parent_pid; /* 0 when unknown */
    const char *command;
    const char *runtime;         /* "ocaml" */
    const char *runtime_version; /* "4.14" */
    const char *mode;            /* "native" or "bytecode" */
};

struct program {
    struct target *target; /* borrowed; NULL for a heap dump */
    const struct runtime *runtime;
    struct process process;
    struct unsupported_options unsupported_options;
    const char *untested_note; /* a note if the recorder is untested on this build; else NULL */
    const GPtrArray *build_directories; /* from --build; borrowed, and may be NULL */
    const char *names_note;    /* once the heap is read: why names from the source are missing */
    const char *names_warning; /* the same, if the user gave the wrong build files */
    int stop_signals[2];       /* with which the collector stops and restarts threads, or 0 */
};

/* Fails with the reason when the target has no runtime that gcwhy can read. */
struct error *program_open(struct target *target, struct program **program);

/* Opens the runtime with this name. NULL picks the recorded runtime, or else the first found. */
struct error *program_open_as(struct target *target, const char *runtime, struct program **program);

/* Leaves *program NULL if the input is no runtime's heap dump. The input must outlive it. */
struct error *program_open_dump(struct input *input, struct program **program);

/* The name of another runtime in the same process, or NULL. */
const char *program_other_runtime(const struct program *program);

void program_destroy(struct program *program);
DEFINE_CLEANUP(program)

/* Copies a live process, for program_snapshot to read its heap later. */
struct error *program_capture(struct program *program);

/* Reads the given parts. A live process is stopped meanwhile, or for the heap only while it is
 * copied. What cannot be read becomes a warning; this fails only when nothing can be trusted. */
struct error *program_snapshot(struct program *program, unsigned parts, struct snapshot **snapshot);

struct error *program_show(struct program *program, struct printed_value *value);

/* Leaves value->type NULL unless the runtime itself knows a global variable of this name. */
struct error *program_show_named(struct program *program, const char *name,
                                 struct printed_value *value);
