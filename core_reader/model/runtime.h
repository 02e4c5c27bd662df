/* The interface that each language runtime (OCaml, Ruby, Boehm GC) implements for the reader. A
 * minimal runtime sets only the five required members of struct runtime. */
#pragma once

#include "core_reader/model/heap.h"
#include "core_reader/model/program.h"
#include "core_reader/model/source_files.h"

/* A file's identity at the time of recording. */
struct recorded_file {
    const char *path;
    int64_t size, modified_ns;
};

/* Fails when the file is gone or has changed. */
struct error *recorded_file_check(const struct recorded_file *file);

/* Advice for when allocations cannot be sampled. */
#define SITES_FOLLOW_ALLOCATION                                                                    \
    "`gcwhy sites` ranks the lines by the collections that they trigger, which roughly shows how " \
    "much "                                                                                        \
    "they allocate."

enum type_naming {
    NAMED_ALWAYS,    /* the type has this name with and without build files */
    NAMED_BY_SHAPE,  /* build files may give its objects other types */
    NAMED_BY_SOURCE, /* the name is from build files */
};

struct runtime {
    /* Required. */

    const char *name;   /* as --runtime takes it */
    const char *marker; /* an exported symbol that shows that a process has this runtime */
    /* Allocates *program, and sets the runtime_version and mode of its process. Leaves it NULL if
     * the target lacks this runtime, and fails on an unsupported version. */
    struct error *(*open)(struct target *target, struct program **program);
    void (*close)(struct program *program);
    /* Adds the given parts (of enum snapshot_part) to a snapshot, while the target is stopped. */
    struct error *(*read)(struct program *program, unsigned parts, struct snapshot *snapshot);

    /* Optional, for reading heaps and values. */

    /* False while the heap is inconsistent, as when the collector is moving objects. */
    bool (*is_settled)(struct program *program);
    /* Prints a value as the language would. */
    struct error *(*show)(struct program *program, struct printed_value *value);
    /* Prints the global variable with this name, even if its value is no object of the heap.
     * Leaves value->type NULL if there is no such variable. */
    struct error *(*show_named)(struct program *program, const char *name,
                                struct printed_value *value);
    /* Sets `text` to a string's first `limit` bytes. Leaves *length alone for any other object. */
    struct error *(*read_string)(struct program *program, address object, size_t limit,
                                 GString *text, int64_t *length);
    /* Whether the name of a holder or type is from the user's code. See heap->origin_of. */
    enum code_origin (*origin_of)(const char *name);
    /* Optional, if types have other names where the program's build files were found. */
    enum type_naming (*naming_of)(const char *type);
    const char *names_note; /* how to get those names, for a heap of native code that has none */
    /* Optional. Whether objects of a type are named after the constant that refers to them. */
    bool (*is_module)(const char *type);
    /* Whether an object of `type` is an inner part of a container, such as a hash table's bucket,
     * and not an element. `label` names the reference to the object, or is NULL for an index. */
    bool (*is_inside_container)(const char *container, const char *type, const char *label);

    /* Optional, for the heap dumps that the runtime itself writes. */

    /* Like `open`, but leaves *program NULL if the input is no such dump. The program has no
     * target, and a `runtime` of its own that reads the input. */
    struct error *(*open_dump)(struct input *input, struct program **program);
    const char *dump_note; /* what such a dump lacks */

    /* Optional, for charging a stack to the application's own code. */
    struct source_conventions sources;

    /* Optional, for explain, check and tune. finding.h describes it. */
    const struct advisor *advisor;

    /* Optional, for GDB. Use it through program_debugger_ops, which is never NULL. */
    const struct debugger_ops *debugger_ops;

    /* Optional, for recording, and for attaching the recorder to a stopped process. */

    bool has_recorder;
    const struct unsupported_options *unsupported_options; /* `open` may set them per program */
    /* The top of unused stack on which a thread with these native frames could load the recorder;
     * 0 if the thread is at an unsafe point in the runtime. */
    address (*spare_stack)(struct program *program, const struct thread *thread,
                           const GArray *frames);
    /* Whether the recorder could start now. */
    bool (*can_activate)(struct program *program);
    /* NULL, or a clause that says why sampling cannot start in the program as it runs now. */
    const char *(*why_not_sampled)(struct program *program);
    /* Appends the uint64_t arguments that the recorder needs to start. */
    struct error *(*activation_words)(struct program *program, GArray *words);

    /* Optional: a namer, which turns the words of a recorded stack into frames. A runtime needs
     * these three unless its recorder copies the names into the ring (RING_FRAMES_ARE_NAMED). */

    /* The target may have only files. `script` is the file that an interpreter ran, or NULL. */
    struct error *(*namer_create)(struct target *target, const struct process *process,
                                  const struct recorded_file *script, void **namer);
    void (*namer_destroy)(void *namer);
    /* Appends a frame, or several where calls were inlined. Appends one even if it fails. */
    struct error *(*name_frame)(void *namer, uint64_t word, GArray *frames);

    /* Optional, even for a namer. Reads what naming needs from a live process before it ends. */
    void (*namer_preload)(void *namer, const struct process *process);
    /* Optional, as a pair, for stacks that start inside the collector. name_entry appends one frame
     * for all of the collector's, given the outermost of them (or 0) and its caller. */
    bool (*is_collector_frame)(void *namer, uint64_t word);
    void (*name_entry)(void *namer, uint64_t outermost, void *callers_namer, uint64_t caller,
                       GArray *frames);
};

/* From core_reader/runtimes.c: all runtimes, ending with NULL, and the texts that list them. */
extern const struct runtime *const RUNTIMES[];
extern const char RUNTIME_NAMES[], RUNTIME_OPTION_HELP[], NO_RUNTIME_ADVICE[];

/* NULL if no runtime has that name. */
const struct runtime *runtime_named(const char *name);
