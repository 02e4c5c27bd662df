/* Instance variables, wherever an object's type and Ruby's series keep them. */
#pragma once

#include "core_reader/ruby/values.h"

/* Visits each with the serial number of its name; 0 if that is unknown. A class's include its class
 * variables. Returns the bytes that they take outside the heap. `visit` may be NULL. */
uint64_t ivars_each(struct vm *vm, const struct object *object, visitor *visit, void *context);

/* From 4.0, any object but a T_OBJECT keeps them in another object: that one, or else 0. */
address ivars_object(struct vm *vm, const struct object *object);

/* A quick test, which a class always passes. */
static inline bool may_have_ivars(const struct vm *vm, const struct object *object)
{
    uint64_t flag = vm->layout->value.generic_ivars_flag;
    const struct shape_layout *shape = &vm->layout->shape;
    return type_of(object) == T_OBJECT || is_module(object) ||
           (flag ? object->flags & flag
                 : object->flags >> SHAPE_SHIFT & (shape->id_mask | shape->table_flag));
}
