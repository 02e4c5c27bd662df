/* Reads the memory of a stopped Ruby VM, and the fields of its object space (the GC's state).
 *
 * This folder makes the one exception to returning errors. Decoding an object takes many small
 * reads, and checking each would slow the heap walk and double its code. So a read that fails gives
 * zeros and stores its error in vm->failure, and the caller collects the first such error with
 * vm_take_failure. Other folders use reader.h, whose functions return their errors. */
#pragma once

#include "core_reader/model/program.h"
#include "core_reader/ruby/layout.h"

#include <inttypes.h>

/* The tables that Ruby keeps in static variables. */
enum static_table {
    STATIC_SYMBOLS,
    STATIC_SHAPES,
    STATIC_GLOBALS,
    STATIC_GENERIC_IVARS,
    STATIC_COUNT
};

struct vm {
    struct target *target;
    const struct ruby_layout *layout;
    address at, space;
    int64_t shift; /* bytes by which this patch release moved the fields after the heaps */
    struct error *failure;

    struct data_segment data;
    GArray *pointers; /* of struct static_pointer; NULL until one is searched for */
    address statics[STATIC_COUNT];
    bool was_searched[STATIC_COUNT];

    /* Caches. */
    GHashTable *names;         /* an ID's serial number to its interned text */
    GHashTable *class_names;   /* a class's address to its interned name */
    GHashTable *field_lists;   /* a shape id, or in 3.1 a class, to its struct field_list */
    GHashTable *generic_ivars; /* an object other than a T_OBJECT to its ivars */
};

/* A word of libruby's data that points into anonymous memory. */
struct static_pointer {
    address at, to;
};

void vm_destroy(struct vm *vm);
DEFINE_CLEANUP(vm)

/* Returns the table's address, or 0 with a failure. The table of generic ivars cannot be recognised
 * while it is empty, so its absence is no failure. */
address vm_static(struct vm *vm, enum static_table which);
const GArray *vm_static_pointers(struct vm *vm);

bool vm_read(struct vm *vm, address from, void *buffer, size_t size);
uint64_t vm_word(struct vm *vm, address at);
uint32_t vm_int(struct vm *vm, address at);

/* Stores the error, unless an earlier one is stored. Takes ownership; accepts NULL. */
static inline void vm_fail(struct vm *vm, struct error *error)
{
    error_keep_first(&vm->failure, error);
}

static inline struct error *vm_take_failure(struct vm *vm)
{
    return g_steal_pointer(&vm->failure);
}

/* For a word that may not be a pointer: gives 0, and no failure, if it cannot be read. */
uint64_t vm_peek_word(struct vm *vm, address at);

/* For the fields after the heaps, which patch releases move. */
static inline address space_address(const struct vm *vm, unsigned offset)
{
    return vm->space + offset + (address)vm->shift;
}

static inline uint64_t space_word(struct vm *vm, unsigned offset)
{
    return vm_word(vm, space_address(vm, offset));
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

/* How far these fields lie before the count of collections. It is the same in every series. */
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

/* :gc_by of GC.latest_gc_info, from the word at BEFORE_COUNT_REASON; NULL for nil. */
const char *gc_by_name(uint32_t reason);

/* The sum of a field over the heaps; 0 where the series has no such field. */
uint64_t space_sum(struct vm *vm, unsigned heap_offset);

/* Called for each element of an array or table, with its index or key. */
typedef void visitor(void *context, uint64_t key, uint64_t value);

/* Visits `count` words, and stops at the first read that fails. */
void vm_each_word(struct vm *vm, address from, uint64_t count, visitor *visit, void *context);
