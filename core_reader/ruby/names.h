/* The names of IDs, symbols and classes. All are interned, and NULL where there is none. */
#pragma once

#include "core_reader/ruby/values.h"

enum { SHAPE_NAME = 8 };

/* An ID is a serial number and a scope, but an operator's is its number alone. */
static inline uint64_t serial_of(uint64_t id)
{
    enum { ABOVE_OPERATORS = 0x400, SCOPE_BITS = 4 };
    return id < ABOVE_OPERATORS ? id : id >> SCOPE_BITS;
}

const char *serial_name(struct vm *vm, uint64_t serial);

/* NULL for any other value too. */
const char *symbol_name(struct vm *vm, uint64_t value);

/* A field of struct class_layout, but for `super`; 0 where the series has none. */
uint64_t class_field(struct vm *vm, address class, unsigned offset);

static inline address class_super(struct vm *vm, address class)
{
    return vm_word(vm, class + vm->layout->class.super);
}

static inline bool is_singleton(const struct vm *vm, const struct object *class)
{
    return type_of(class) == T_CLASS && class->flags & vm->layout->value.singleton_flag;
}

/* The object that a singleton class is of. */
uint64_t class_attached(struct vm *vm, address class);

/* What Object#class gives for an object that points to this class; 0 if that is none. */
address class_real(struct vm *vm, address class);

/* Of a class or module. One under an anonymous module has a name that begins with '#'. */
const char *class_name(struct vm *vm, address class);

/* What the census calls an object: its class's name, or for the VM's own something in brackets. */
const char *type_name_of(struct vm *vm, const struct object *object);

/* The array of symbols that names a Struct's members, or 0. */
address struct_members(struct vm *vm, address class);
