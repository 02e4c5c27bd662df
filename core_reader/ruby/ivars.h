/* Reads an object's instance variables (ivars), wherever its type and Ruby's series keep them. */
#pragma once

#include "core_reader/ruby/values.h"

/* Visits each ivar with the serial number of its name, or 0 if that is unknown. For a class, it
 * also visits class variables. Returns their malloc'd bytes. `visit` may be NULL. */
uint64_t ivars_each(struct vm *vm, const struct object *object, visitor *visit, void *context);

/* Sets where the object's own malloc'd ivars are, and leaves the other addresses as they are. */
enum { IVAR_BUFFERS = 3 };
void ivars_buffers(struct vm *vm, const struct object *object, address buffers[IVAR_BUFFERS]);

/* The IMEMO_FIELDS that has the object's ivars, or 0. See has_fields_objects in layout.h. */
address ivars_object(struct vm *vm, const struct object *object);

/* A quick test, which is always true for a class or a T_OBJECT. */
static inline bool may_have_ivars(const struct vm *vm, const struct object *object)
{
    uint64_t flag = vm->layout->value.generic_ivars_flag;
    const struct shape_layout *shape = &vm->layout->shape;
    return type_of(object) == T_OBJECT || is_module(object) ||
           (flag ? object->flags & flag
                 : object->flags >> SHAPE_SHIFT & (shape->id_mask | shape->table_flag));
}
