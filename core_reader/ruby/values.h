/* Decodes Ruby values: immediates, and the contents of strings, arrays, structs, hashes and T_DATA
 * objects (which wrap C structs). */
#pragma once

#include "core_reader/ruby/vm.h"

struct object {
    address at;
    uint64_t flags;
    const unaligned_word *words; /* the contents of its slot, or NULL if not yet read */
    size_t size;                 /* of `words`, in bytes */
};

/* Whether a value is the address of an object, as opposed to an immediate. */
static inline bool is_reference(const struct vm *vm, uint64_t value)
{
    return value % WORD == 0 && value > vm->layout->value.nil;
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

/* The result has type T_NONE for an immediate or for unreadable memory. Sets no failure. */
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

/* IMEMO_UNKNOWN if the object is not a T_IMEMO. */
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

/* An object's consecutive elements, which are either in its slot or in malloc'd memory. */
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

/* Returns 0 (Ruby's false) if the index is out of range or `array` is not an array. */
uint64_t array_element(struct vm *vm, uint64_t array, uint64_t index);

/* Sets `text` to a string's first `limit` bytes, and returns its length. */
uint64_t string_read(struct vm *vm, const struct object *string, size_t limit, GString *text);

/* Returns interned text, cut at 4,096 bytes; NULL if the value is not a string. */
const char *string_text(struct vm *vm, uint64_t value);

/* Returns the bytes that the hash owns outside its slot. `visit` may be NULL. */
uint64_t hash_each(struct vm *vm, const struct object *hash, visitor *visit, void *context);

/* Where a hash's memory outside its slot starts. An address may be 0. */
enum { MAX_BUFFERS = 3 };
void hash_buffers(struct vm *vm, const struct object *hash, address buffers[MAX_BUFFERS]);

uint64_t hash_default(struct vm *vm, const struct object *hash);

/* A C struct that a T_DATA wraps. */
struct wrapped {
    address type;          /* its rb_data_type_t, or 0 */
    address mark_function; /* the type's dmark, or 0 */
    address at;
    bool is_embedded;
    bool is_freed; /* with the object, by the type's dfree */
};

struct wrapped data_unwrap(struct vm *vm, const struct object *data);

/* The interned name in an rb_data_type_t, such as "proc". */
const char *data_type_name(struct vm *vm, address type);
