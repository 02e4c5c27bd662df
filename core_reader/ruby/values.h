/* Ruby's values: immediates, and what strings, arrays, structs, hashes and T_DATA hold. */
#pragma once

#include "core_reader/ruby/vm.h"

struct object {
    address at;
    uint64_t flags;
    const unaligned_word *words; /* its slot, if we have a view of it */
    size_t size;                 /* of that view */
};

/* Whether a value is the address of an object, as opposed to an immediate. */
static inline bool is_reference(const struct vm *vm, uint64_t value)
{
    return value % WORD == 0 && value > vm->layout->value.nil;
}

/* Qundef: what a field holds that has no value. It changed together with nil. */
static inline uint64_t undefined_value(const struct vm *vm)
{
    return vm->layout->value.nil == WORD ? 0x34 : 0x24;
}

static inline bool is_fixnum(uint64_t value)
{
    return value & 1;
}

static inline int64_t fixnum_of(uint64_t value)
{
    return (int64_t)value >> 1;
}

static inline bool is_static_symbol(uint64_t value)
{
    enum { TAG_MASK = 0xff, SYMBOL_TAG = 0x0c };
    return (value & TAG_MASK) == SYMBOL_TAG;
}

/* T_NONE for an immediate, and for what cannot be read. It leaves no error. */
static inline struct object object_at(struct vm *vm, uint64_t value)
{
    return (struct object){value, is_reference(vm, value) ? vm_peek_word(vm, value) : 0};
}

static inline enum ruby_type type_of(const struct object *object)
{
    return object->flags & T_MASK;
}

static inline bool is_module(const struct object *object)
{
    return type_of(object) == T_CLASS || type_of(object) == T_MODULE;
}

/* IMEMO_UNKNOWN for any other object too. */
static inline enum imemo_type imemo_type_of(const struct vm *vm, const struct object *object)
{
    const struct value_layout *layout = &vm->layout->value;
    return type_of(object) == T_IMEMO
               ? layout
                     ->imemo_types[(object->flags >> USER_FLAG_SHIFT) % sizeof layout->imemo_types]
               : IMEMO_UNKNOWN;
}

static inline uint64_t field_of(struct vm *vm, const struct object *object, size_t offset)
{
    return G_LIKELY(offset < object->size) ? object->words[offset / WORD]
                                           : vm_word(vm, object->at + offset);
}

/* What an object holds in a row, in its slot or outside it. */
struct span {
    address at;
    uint64_t count;      /* of bytes for a string, else of values */
    uint64_t owned_size; /* bytes of malloc'd memory */
    address shared;      /* the object that owns the memory instead, or 0 */
};

struct span string_span(struct vm *vm, const struct object *string);
struct span array_span(struct vm *vm, const struct object *array);
struct span struct_span(struct vm *vm, const struct object *object);
struct span bignum_span(struct vm *vm, const struct object *bignum);

void span_each(struct vm *vm, const struct object *object, struct span span, visitor *visit,
               void *context);

/* False, which is no object, past the end or for what is no array. */
uint64_t array_element(struct vm *vm, uint64_t array, uint64_t index);

/* Sets `text` to a string's first `limit` bytes, and returns its length. */
uint64_t string_read(struct vm *vm, const struct object *string, size_t limit, GString *text);

/* Interned, and cut at the length of a long path. NULL for what is no string. */
const char *string_text(struct vm *vm, uint64_t value);

/* Returns the bytes that the hash owns outside its slot. `visit` may be NULL. */
uint64_t hash_each(struct vm *vm, const struct object *hash, visitor *visit, void *context);
uint64_t hash_default(struct vm *vm, const struct object *hash);

/* A C struct that a T_DATA wraps. */
struct wrapped {
    address type;   /* its rb_data_type_t, or 0 */
    address marker; /* the function that marks what it refers to, or 0 */
    address at;
    bool is_embedded;
};

struct wrapped data_unwrap(struct vm *vm, const struct object *data);

/* The name that a type gives itself, such as "proc". Interned. */
const char *data_type_name(struct vm *vm, address type);
