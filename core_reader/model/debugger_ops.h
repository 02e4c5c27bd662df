/* What a runtime tells a debugger that has stopped one thread at a breakpoint. That thread is the
 * target's first, and the others may be running. The target's mappings may be out of date. */
#pragma once

#include "core_reader/model/program.h"

enum collection_kind { STARTS_MINOR = 1 << 0, STARTS_MAJOR = 1 << 1, STARTS_COMPACTION = 1 << 2 };

/* A collection that is starting. */
struct start {
    unsigned kinds; /* 0 if none is */
    const char *cause;
    uint64_t number; /* where one may seem to start several times; else 0 */
    GArray *frames;  /* the caller's */
};

/* Running totals. What the runtime does not count is -1. */
struct meter {
    int64_t allocated_bytes, allocated_objects;
    int64_t heap_size;
    int64_t collections, minor, major, compactions;
    address domain; /* if the first three are only its own; else 0 */
};

#define UNKNOWN_METER ((struct meter){-1, -1, -1, -1, -1, -1, -1})

/* A place on a stack that may move, as an address that stays the same. */
struct stack_place {
    struct range stack;
    address pointer;
};

struct debugger_ops {
    /* If not 0, start_place gives memory of this size to watch, and not code. It is not there until
     * the function `sign_of_life` is called. */
    size_t watched_size;
    const char *sign_of_life;

    /* Where the collections of these kinds pass as they start, perhaps among others; or 0. */
    address (*start_place)(struct program *program, unsigned kinds);

    /* At that place. It may leave out what is not of these kinds. */
    struct error *(*describe_start)(struct program *program, unsigned kinds, struct start *start);

    /* As a function is entered or returns; `function` is 0 anywhere else. */
    struct error *(*read_meter)(struct program *program, address function, struct meter *meter);

    /* The rest are optional. */

    /* Where an exception that left the running function would land; or 0. */
    address (*exception_handler)(struct program *program);

    /* True if the thread runs on a stack that may move. *sp is then where its own stack stands. */
    bool (*is_on_fiber)(struct program *program, struct stack_place *place, address *sp);

    /* The language's name for a symbol of its compiled code, or NULL. The caller frees it. */
    char *(*function_name)(const char *symbol);
};

static inline const struct registers *stopped_registers(struct target *target)
{
    return &g_array_index(target_threads(target), struct thread, 0).registers;
}
