/* A host is a language whose programs use libgc. libgc's reader knows only blocks and words; a host
 * adds the language's classes, values, fibers and names. Whatever a host cannot validate, it leaves
 * to that reader. */
#pragma once

#include "core_reader/model/heap.h"
#include "core_reader/model/printed_value.h"
#include "core_reader/target/target.h"

struct fiber {
    address object; /* the language's object for the fiber */
    struct range stack;
    address stack_pointer; /* of a suspended fiber, which uses the stack from there up; else 0 */
    struct thread context; /* the registers with which a suspended fiber will continue */
};

struct host_object {
    address at;
    uint64_t size;               /* of libgc's slot */
    const unaligned_word *words; /* NULL if missing; only 4 KiB of a large atomic object */
    bool is_atomic;
};

/* A heap that has all its objects, but no references yet. */
struct host_heap {
    struct target *target;
    struct heap *heap;
    const void *context;
    struct host_object (*object)(const void *context, object_id object);
};

struct host {
    const char *marker; /* a symbol that only the language's programs have */

    /* See struct source_conventions. */
    bool (*is_dependency)(const char *file);
    const char *(*display_name)(const char *function);

    /* Of struct fiber: all fibers, whose stacks are the only roots that the host itself gives to
     * libgc. NULL if they cannot be listed. */
    GArray *(*list_fibers)(struct target *target);

    /* Sets the types of the objects that it recognises. The next three take the result. */
    void *(*classes_create)(const struct host_heap *heap);
    void (*classes_destroy)(void *classes);
    /* The name of the reference at an offset in an object, or NULL. */
    const char *(*reference_name)(void *classes, object_id object, uint64_t offset);
    /* Appends an object to value->text as the language would print it, or returns false. */
    bool (*print)(void *classes, object_id object, size_t depth, struct printed_value *value);

    /* If an atomic object is a string, gives the range of its text. */
    bool (*string_text)(struct target *target, address at, uint64_t size, struct range *text);
};

/* NULL for a program in C, or in a language that has no struct host. */
const struct host *host_of(struct target *target);

/* The source conventions of all hosts, since a stored frame does not say which it is of. */
#define HOSTS_PROJECT_FILE "^(/.+)/src/.*\\.cr$"
bool hosts_is_dependency(const char *file);
const char *hosts_display_name(const char *function);
