/* Crystal as a host of libgc. An instance of a class starts with a 32-bit type id. Buffers and
 * closures have no header. */
#pragma once

#include "core_reader/hosts/host.h"

#include <elfutils/libdw.h>

#define CRYSTAL_MAIN "__crystal_main"

extern const struct host crystal_host;

/* ---- names.c ---- */

/* Crystal's standard library, and the shards in a project's lib folder. */
bool crystal_is_dependency(const char *file);

/* Turns "*Shop::render<Int32>:String" into "Shop.render". */
const char *crystal_display_name(const char *function);

/* The interned name of the class whose `new` a symbol is, or NULL. */
const char *crystal_constructed_class(const char *symbol);

/* ---- fibers.c ---- */

GArray *crystal_list_fibers(struct target *target);

/* ---- allocations.c ---- */

struct allocation_site {
    address at;  /* of the instruction that stores the constant */
    uint32_t id; /* the constant */
    uint64_t size;
    bool is_atomic;
};

/* Of struct allocation_site. `code` is a function's array of struct instruction. *allocations
 * counts all that have a constant size, whether or not a store was found for them. */
GArray *crystal_allocation_sites(struct target *target, const GArray *code, size_t *allocations);

/* ---- classes.c ---- */

struct crystal_class {
    const char *name; /* interned; NULL if two classes claim the id */
    uint64_t size;
    bool is_atomic;

    /* Set by objects.c. */
    Dwarf_Die layout; /* its `addr` is NULL unless the build has DWARF for types */
    const struct container *container;
    uint32_t type; /* an index of the heap's type_names */
};

/* Maps a type id to its struct crystal_class. */
GHashTable *crystal_find_classes(struct target *target);

/* ---- objects.c ---- */

struct classes {
    struct host_heap heap;
    GHashTable *by_id;
};

void *crystal_classes_create(const struct host_heap *heap);
void crystal_classes_destroy(void *classes);
const char *crystal_reference_name(void *classes, object_id object, uint64_t offset);

/* NULL for a string, and for an object that was not recognised. */
const struct crystal_class *crystal_class_of(const struct classes *classes, object_id object);

/* `size` is that of the object's slot, or 0 for a literal in the executable. */
bool crystal_string_text(struct target *target, address at, uint64_t size, struct range *text);

/* The text at an index of a table of string literals, or NULL. The caller frees it. */
char *crystal_table_text(struct target *target, const struct symbol *table, uint64_t index,
                         size_t most);

/* ---- layouts.c: the types in DWARF ---- */

struct field {
    Dwarf_Die entry, type;
    const char *name;
    uint64_t offset;
};

/* Iterates over the members of a struct or union. Start with a field of zeros. */
bool layout_next_field(Dwarf_Die *layout, struct field *field);
bool layout_find_field(Dwarf_Die *layout, const char *name, struct field *field);

/* The type that an entry has, or that it points to. */
bool layout_inner_type(Dwarf_Die *entry, Dwarf_Die *type);

/* 0 when unknown. */
uint64_t layout_size(Dwarf_Die *type);

/* Whether a value of this type is nil or the address of an instance of a class. */
bool layout_is_reference(Dwarf_Die *type);

/* ---- printer.c ---- */

bool crystal_print(void *classes, object_id object, size_t depth, struct printed_value *value);
