/* What a runtime provides. Outside its folder, nothing knows which runtime it reads. */
#pragma once

#include "core_reader/model/program.h"

/* A file as the recorder saw it. */
struct recorded_file {
    const char *path;
    int64_t size, modified_ns;
};

/* Fails when the file is gone, or is no longer the same. */
struct error *recorded_file_check(const struct recorded_file *file);

/* The advice that goes with an obstacle to sampling. */
#define SITES_FOLLOW_ALLOCATION                                                                    \
    "`gcwhy sites` ranks the sites by the collections that they trigger, which follows how much "  \
    "they allocate."

struct runtime {
    const char *name;
    const char *marker; /* a symbol that it exports */

    const struct unsupported_options
        *unsupported_options; /* of all its programs; else NULL, and `open` sets them */

    const struct debugger_ops *debugger_ops;

    /* Leaves *program NULL when the target does not have this runtime, and fails when it has a
     * version that we cannot read. Fills in the runtime's fields of program->process. */
    struct error *(*open)(struct target *target, struct program **program);
    void (*close)(struct program *program);

    /* Adds the given parts to a snapshot, while the target is stopped. */
    struct error *(*read)(struct program *program, unsigned parts, struct snapshot *snapshot);

    /* Whether the stopped program's heap can be read whole, as it cannot while objects move. */
    bool (*is_settled)(struct program *program);

    /* Optional. Where the free stack ends on which a stopped thread could run foreign code, given
     * its native frames; 0 if the runtime has it at a place that does not allow that. */
    address (*spare_stack)(struct program *program, const struct thread *thread,
                           const GArray *frames);

    /* Optional. Whether a late recorder could start in the stopped program just now. */
    bool (*can_activate)(struct program *program);

    /* Optional. Appends the uint64_t that a late recorder needs to know of the stopped program. */
    struct error *(*activation_words)(struct program *program, GArray *words);

    /* Prints a value as the language would. */
    struct error *(*show)(struct program *program, struct shown_value *value);

    /* Sets `text` to a string's first `limit` bytes. Leaves *length alone for any other object. */
    struct error *(*read_string)(struct program *program, address object, size_t limit,
                                 GString *text, int64_t *length);

    /* A namer turns the words of a recorded stack into frames. Its target may be files only.
     * `script` is what an interpreter ran, or NULL. A runtime whose recorder copies the names
     * (RING_FRAMES_ARE_NAMED) needs none. */
    struct error *(*namer_create)(struct target *target, const struct process *process,
                                  const struct recorded_file *script, void **namer);
    void (*namer_destroy)(void *namer);
    /* Optional. Reads now what naming needs of a live process's memory. */
    void (*namer_preload)(void *namer, const struct process *process);

    /* Appends a frame, or several where calls were inlined. On an error it still appends the best
     * that it has. */
    struct error *(*name_frame)(void *namer, uint64_t word, GArray *frames);

    /* Optional, for stacks that start in the collector's own frames. Whether a word is one, and
     * what stands for them all, given the outermost (or 0) and the word that follows it. */
    bool (*is_collector_frame)(void *namer, uint64_t word);
    void (*name_entry)(void *namer, uint64_t outermost, void *callers_namer, uint64_t caller,
                       GArray *frames);
};

extern const struct runtime ocaml_runtime, ruby_runtime, boehm_runtime;

/* NULL when there is none of that name. */
const struct runtime *runtime_named(const char *name);
