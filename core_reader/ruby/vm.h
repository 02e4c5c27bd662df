/* A Ruby program at one stop, as the files of this folder share it.
 *
 * Decoding one object takes many small reads. So a read that fails gives zeros and leaves its error
 * in the vm, and whoever uses the result takes that error with vm_take_failure. */
#pragma once

#include "core_reader/model/program.h"
#include "core_reader/ruby/layout.h"

#include <inttypes.h>

/* The runtime's static variables. A stripped libruby names none, so each is told by its content. */
enum static_variable {
    STATIC_SYMBOLS,
    STATIC_SHAPES,
    STATIC_GLOBALS,
    STATIC_GENERIC_IVARS,
    STATIC_COUNT,
};

struct vm {
    struct target *target;
    const struct ruby_layout *layout;
    address at, space;
    int64_t shift; /* how far this release has moved the object space's later fields */
    struct error *failure;

    struct data_segment data;
    GArray *pointers; /* of struct static_pointer; NULL until one is searched for */
    address statics[STATIC_COUNT];
    bool was_searched[STATIC_COUNT];

    /* Caches. */
    GHashTable *names;         /* an ID's serial number to its interned text */
    GHashTable *class_names;   /* likewise, a class's address */
    GHashTable *field_lists;   /* a shape, or 3.1's table of indices, to its struct field_list */
    GHashTable *generic_ivars; /* an object that is no T_OBJECT to where it keeps its ivars */
};

/* A word of the runtime's data that points into memory. */
struct static_pointer {
    address at, to;
};

/* locate.c. *vm is the caller's to destroy even after a failure. */
struct error *vm_open(struct target *target, const struct ruby_layout *layout, struct vm **vm);
void vm_destroy(struct vm *vm);
DEFINE_CLEANUP(vm)

/* statics.c: what such a variable points to, or 0. Only the generic ivars may well be missing. */
address vm_static(struct vm *vm, enum static_variable which);
const GArray *vm_static_pointers(struct vm *vm);

/* vm.c */

void vm_read(struct vm *vm, address from, void *buffer, size_t size);
uint64_t vm_word(struct vm *vm, address at);
uint32_t vm_int(struct vm *vm, address at);

/* Takes the error. */
void vm_fail(struct vm *vm, struct error *error);

static inline struct error *vm_take_failure(struct vm *vm)
{
    return g_steal_pointer(&vm->failure);
}

/* For an address that may be none: it leaves no error. */
uint64_t vm_peek_word(struct vm *vm, address at);

/* A field of the object space that follows its heaps. */
static inline uint64_t space_word(struct vm *vm, unsigned offset)
{
    return vm_word(vm, vm->space + offset + (address)vm->shift);
}

enum space_flag {
    SPACE_IS_MARKING = 1 << 0,
    SPACE_IS_SWEEPING = 1 << 1,
    SPACE_IS_DISABLED = 1 << 3,
    SPACE_IS_COLLECTING = 1 << 5,
    SPACE_IS_COMPACTING = 1 << 6,
};

static inline bool space_has(struct vm *vm, enum space_flag flag)
{
    return vm_int(vm, vm->space + vm->layout->space.flags) & flag;
}

/* These lie at the same distance from the count of collections in every series. */
enum {
    BEFORE_COUNT_FINALIZERS = 112,
    BEFORE_COUNT_REASON = 100,
    BEFORE_COUNT_MINOR = 56,
    BEFORE_COUNT_MAJOR = 48,
    BEFORE_COUNT_COMPACTIONS = 40,
};

static inline uint64_t space_word_before_count(struct vm *vm, unsigned distance)
{
    return space_word(vm, vm->layout->space.count - distance);
}

/* Of the latest collection, as GC.latest_gc_info has them; NULL for nil. */
const char *space_gc_by(struct vm *vm);
const char *space_major_by(struct vm *vm);

/* The sum of a field over the heaps; 0 where the series has no such field. */
uint64_t space_sum(struct vm *vm, unsigned heap_offset);

/* Takes an element: an index or a key, and a word. */
typedef void visitor(void *context, uint64_t key, uint64_t value);

/* Stops at what cannot be read. */
void vm_each_word(struct vm *vm, address from, uint64_t count, visitor *visit, void *context);
