/* The state of a program at one moment: its GC counters, thread stacks and heap, with warnings
 * about what could not be read. Strings are static or interned. */
#pragma once

#include "core_reader/base/error.h"
#include "core_reader/model/figures.h"
#include "core_reader/model/frame.h"

#include <stdint.h>
#include <sys/types.h>

/* The parts of a snapshot. A command asks only for the parts that it needs. */
enum snapshot_part {
    SNAPSHOT_COUNTERS = 1 << 0, /* and the settings */
    SNAPSHOT_STACKS = 1 << 1,
    SNAPSHOT_HEAP = 1 << 2,        /* the graph, reachability, the census and the faults */
    SNAPSHOT_HOLDERS = 1 << 3,     /* dominators and retained sizes */
    SNAPSHOT_PATHS = 1 << 4,       /* labels and shortest paths */
    SNAPSHOT_OBJECT_ROWS = 1 << 5, /* a database has a row for each object and root */
    SNAPSHOT_REF_ROWS = 1 << 6,
    SNAPSHOT_PROGRAM_DATA = 1 << 7, /* names and faults may include the program's data */
    SNAPSHOT_ALLOCATIONS = 1 << 8,  /* where objects were allocated; a database has the stacks */
    SNAPSHOT_ALLOCATION_ROWS = 1 << 9,
    SNAPSHOT_STRINGS = 1 << 10, /* the runtime's read_string will be called */
    SNAPSHOT_FIBERS = 1 << 11,  /* suspended ones, whose stacks are stored with the threads' */

    SNAPSHOT_ALL_STACKS = SNAPSHOT_STACKS | SNAPSHOT_FIBERS,
    SNAPSHOT_OBJECTS = SNAPSHOT_HEAP | SNAPSHOT_HOLDERS | SNAPSHOT_PATHS | SNAPSHOT_OBJECT_ROWS,
    SNAPSHOT_REFS = SNAPSHOT_HEAP | SNAPSHOT_PATHS | SNAPSHOT_REF_ROWS,
    SNAPSHOT_OBJECT_ALLOCATIONS = SNAPSHOT_HEAP | SNAPSHOT_ALLOCATIONS | SNAPSHOT_ALLOCATION_ROWS,
    SNAPSHOT_WHOLE_HEAP = SNAPSHOT_OBJECTS | SNAPSHOT_REFS | SNAPSHOT_OBJECT_ALLOCATIONS,
};

enum { MAX_STRING_SIZE = 1024 }; /* the bytes of a string that a database keeps */

struct thread_stack {
    pid_t thread;
    int domain; /* -1 where the runtime has none */
    GArray *frames;
    /* The phase, such as "minor" or "compaction", if the thread is in the collector; or NULL. */
    const char *gc_phase;
    const char *gc_cause;
    bool triggered_gc; /* false for a thread that only joined another's collection */
};

/* The suspended fibers that have the same frames. */
struct fiber_group {
    GArray *frames;
    uint64_t example; /* the address of one fiber's object */
    int64_t count;
};

struct tally {
    uint64_t count, size, external_size;
};

/* The number and size of the objects of one type or space, by whether they are reachable. */
struct census_row {
    const char *name; /* a type, or a space: "major" or "minor" */
    struct tally certain, uncertain, garbage;
};

struct arena_sizes {
    int64_t used_size, free_size, resident_free_size;
};

/* The memory around a heap. A size is -1 if it is unknown. */
struct memory_parts {
    int64_t estimated_size; /* the part of the objects' external sizes that is an estimate */

    /* These are resident, and do not overlap. */
    int64_t resident_heap_size; /* the collector's heap and the objects' external memory */
    int64_t malloc_used_size, malloc_free_size, tables_size, stack_size, file_size, jit_size;

    int64_t shared_size; /* of all that is resident, what other processes map too */

    /* The allocator's own totals, resident or not. */
    const char *allocator;
    int64_t malloc_total_used, malloc_total_free, malloc_retained;
    GArray *arenas; /* of struct arena_sizes */
};

struct snapshot {
    int64_t taken_at;
    unsigned parts;        /* of enum snapshot_part: the parts that were asked for */
    int64_t heap_size;     /* bytes that the collector holds, in use or free; -1 when unknown */
    GArray *counters;      /* of struct counter */
    GArray *settings;      /* of struct setting */
    GArray *stacks;        /* of struct thread_stack */
    GArray *fibers;        /* of struct fiber_group */
    int64_t resident_size; /* read with the heap; -1 when unknown */
    struct memory_parts memory; /* likewise */
    struct heap *heap;          /* or NULL */
    GArray *types, *spaces;     /* of struct census_row, once the heap is analysed */
    GArray *warnings;           /* of struct warning; a snapshot without any is complete */
};

struct warning {
    enum snapshot_part part;
    const char *message; /* what is missing, and why */
};

struct snapshot *snapshot_create(void);
void snapshot_destroy(struct snapshot *snapshot);
DEFINE_CLEANUP(snapshot)

void snapshot_add_figures(struct snapshot *snapshot, const struct figures *figures);

/* Turns an error, which may be NULL, into a warning about one part. Frees the error. */
void snapshot_warn(struct snapshot *snapshot, enum snapshot_part part, struct error *error);

/* Like snapshot_warn, for roots that could not be read. Also sets heap->lacks_roots. */
void snapshot_warn_roots(struct snapshot *snapshot, struct heap *heap, const char *what,
                         struct error *error);

/* Like snapshot_warn, for every part that was asked for. The error must not be NULL. */
void snapshot_warn_all(struct snapshot *snapshot, struct error *error);
