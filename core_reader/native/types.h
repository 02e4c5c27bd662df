/* C and C++ types from DWARF, without typedefs and qualifiers. They tell where an object's pointers
 * are, and what to call them. */
#pragma once

#include "core_reader/target/dwarf_scopes.h"

enum type_kind {
    KIND_OPAQUE, /* void, a union, a bit field, a function, or what is only declared */
    KIND_INTEGER,
    KIND_CHAR,
    KIND_FLOAT,
    KIND_POINTER,
    KIND_STRUCT,
    KIND_ARRAY,
};

struct native_type {
    enum type_kind kind;
    uint64_t size; /* 0 when unknown, as of an array that takes the rest of its object */
    bool has_pointers, is_flexible, is_signed;
    struct native_type *element; /* of an array */
    GArray *members;             /* of struct member */

    /* Private, and made on first use. */
    Dwarf_Die die;
    const char *alias, *name;
    struct native_type *target, *array;
};

struct member {
    const char *name; /* NULL for a base class or an anonymous struct */
    uint64_t offset;
    struct native_type *type;
};

struct type_table;

struct type_table *type_table_create(void);
void type_table_destroy(struct type_table *table);

/* The type of a variable's DWARF entry. Never NULL. */
struct native_type *type_of_entry(struct type_table *table, Dwarf_Die *entry);

/* What a pointer points to. Never NULL. */
struct native_type *type_target(struct type_table *table, struct native_type *pointer);

/* The type of an array of these elements that fills the rest of its object. */
struct native_type *type_array_of(struct native_type *element);

/* An interned name, such as "struct node *" or "shop::Cart"; NULL for void or an unnamed type. */
const char *type_name(struct type_table *table, struct native_type *type);

typedef void pointer_visitor(void *context, uint64_t offset, struct native_type *pointer);

/* Visits the pointers of a value that lies at `offset`, as far as they lie before `end`. */
void type_visit_pointers(struct native_type *type, uint64_t offset, uint64_t end,
                         pointer_visitor *visit, void *context);

/* Appends the path to the pointer at an offset, such as "slots[3].next". False if there is none. */
bool type_path_to(const struct native_type *type, uint64_t offset, GString *path);

/* Returns the type of the innermost member at an offset, and appends its path without indices,
 * such as ".slots[].hash". If the member is inside an array or a container, this lowers
 * `container_length` to the length of the path to that. */
const struct native_type *type_member_at(const struct native_type *type, uint64_t offset,
                                         GString *path, size_t *container_length);
