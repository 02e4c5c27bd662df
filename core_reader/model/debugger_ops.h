/* What a runtime provides so that GDB can break at collections and measure calls. The thread at the
 * breakpoint is the target's first. Other threads may be running, and mappings may be stale. */
#pragma once

#include "core_reader/model/program.h"

enum collection_kind { STARTS_MINOR = 1 << 0, STARTS_MAJOR = 1 << 1, STARTS_COMPACTION = 1 << 2 };

/* A collection that is about to start. */
struct collection_start {
    unsigned kinds; /* of enum collection_kind; 0 if no collection is starting */
    const char *cause;
    uint64_t number; /* identifies a collection that hits the breakpoint repeatedly; else 0 */
    GArray *frames;  /* of struct frame; the caller owns the array */
};

/* The collector's running totals. A total that the runtime does not count is -1. */
struct gc_totals {
    int64_t allocated_bytes, allocated_objects;
    int64_t heap_size;
    int64_t collections, minor, major, compactions;
    address domain; /* if not 0, the first three totals cover only this OCaml domain */
};

#define UNKNOWN_GC_TOTALS ((struct gc_totals){-1, -1, -1, -1, -1, -1, -1})

/* A position on a fiber's stack, which the runtime may move: its bounds and stack pointer. */
struct fiber_position {
    struct range stack;
    address pointer;
};

struct debugger_ops {
    /* If not 0, start_breakpoint gives a variable of this size to watch, instead of code to break
     * at. The variable exists only once the function `sign_of_life` has been called. */
    size_t watched_size;
    const char *sign_of_life;

    /* An address that every collection of these kinds passes as it starts; or 0. */
    address (*start_breakpoint)(struct program *program, unsigned kinds);

    /* Describes the collection at a stop there. Collections of other kinds may be left out. */
    struct error *(*describe_start)(struct program *program, unsigned kinds,
                                    struct collection_start *start);

    /* `function` is the function being entered or left, or 0. *totals starts as
     * UNKNOWN_GC_TOTALS. */
    struct error *(*read_gc_totals)(struct program *program, address function,
                                    struct gc_totals *totals);

    /* The rest are optional. */

    /* Where an exception that left the running function would land; or 0. */
    address (*exception_handler)(struct program *program);

    /* True if the thread runs on a fiber. *sp is then its position on its system stack. */
    bool (*is_on_fiber)(struct program *program, struct fiber_position *place, address *sp);

    /* The language's name for a symbol of its compiled code, or NULL. The caller frees it. */
    char *(*function_name)(const char *symbol);

    /* That name with the scopes that the symbol leaves out, or NULL. The caller frees it. */
    char *(*full_function_name)(struct program *program, const struct symbol *symbol);
};

/* Never NULL. A runtime without these operations has no place to break at and no totals. */
const struct debugger_ops *program_debugger_ops(const struct program *program);

/* The program's totals now; UNKNOWN_GC_TOTALS if the runtime has none or they cannot be read. */
struct gc_totals program_gc_totals(struct program *program);

static inline const struct registers *stopped_registers(struct target *target)
{
    return &g_array_index(target_threads(target), struct thread, 0).registers;
}
