/* Finds the names of Ruby's IDs, symbols and classes. Each result is interned, or NULL. */
#pragma once

#include "core_reader/ruby/values.h"

enum { MAX_KEY_SIZE = 40 }; /* the bytes of a hash's key that a label quotes */

/* An ID is a serial number followed by scope bits. An operator's ID has no scope bits. */
static inline uint64_t serial_of(uint64_t id)
{
    enum { ABOVE_OPERATORS = 0x400, SCOPE_BITS = 4 };
    return id < ABOVE_OPERATORS ? id : id >> SCOPE_BITS;
}

const char *serial_name(struct vm *vm, uint64_t serial);

/* NULL if the value is not a symbol. */
const char *symbol_name(struct vm *vm, uint64_t value);

/* Reads a field of struct class_layout other than `super`. Gives 0 if the series lacks it. */
uint64_t class_field(struct vm *vm, address class, unsigned offset);

static inline address class_super(struct vm *vm, address class)
{
    return vm_word(vm, class + vm->layout->class.super);
}

static inline bool is_singleton(const struct vm *vm, const struct object *class)
{
    return type_of(class) == T_CLASS && class->flags & vm->layout->value.singleton_flag;
}

/* The object to which a singleton class belongs. */
uint64_t class_attached(struct vm *vm, address class);

/* Skips singleton classes and included modules, as Object#class does. Gives 0 if none is left. */
address class_real(struct vm *vm, address class);

/* The name of a class or module. Inside an anonymous module, the name begins with '#'. */
const char *class_name(struct vm *vm, address class);

/* The type that reports show: the class's name, or a description in brackets if there is none. */
const char *type_name_of(struct vm *vm, const struct object *object);

/* The type of an instance of a class without a name, given its nearest named ancestor or NULL. */
const char *anonymous_type_name(const char *ancestor);

/* The type of an object without a class. `data_type` names a T_DATA's C struct, or is NULL. */
const char *internal_type_name(enum ruby_type type, enum imemo_type imemo, const char *data_type);

/* The array of symbols that names a Struct's members, or 0. */
address struct_members(struct vm *vm, address class);
