#include "core_reader/ruby/values.h"

#include "core_reader/ruby/tables.h"

enum { MAX_TEXT_SIZE = 4096, HASH_IS_LARGE = 0x8000, HASH_OUTSIDE_TABLE = 16 };

static uint64_t bits_in(uint64_t flags, uint64_t mask)
{
    return (flags & mask) >> __builtin_ctzll(mask);
}

/* UTF-16 and UTF-32 end a string with a wider NUL. */
static unsigned terminator_size(uint64_t flags)
{
    enum { ENCODING_MASK = 127 << 22, UTF_16BE = 3, UTF_32BE = 5, UTF_32LE };
    uint64_t encoding = bits_in(flags, ENCODING_MASK);
    if (encoding < UTF_16BE || encoding > UTF_32LE)
        return 1;
    return encoding < UTF_32BE ? 2 : 4;
}

struct span string_span(struct vm *vm, const struct object *string)
{
    enum { IS_OUTSIDE = 0x2000, IS_STATIC = 0x40000000 };
    enum { LENGTH = 16, BYTES = 24, CAPACITY = 32, SHARED = 32 };
    const struct value_layout *layout = &vm->layout->value;
    uint64_t flags = string->flags;
    if (!(flags & IS_OUTSIDE) && layout->string_length_mask)
        return (struct span){string->at + OBJECT_BODY, bits_in(flags, layout->string_length_mask)};
    if (!(flags & IS_OUTSIDE))
        return (struct span){string->at + BYTES, field_of(vm, string, LENGTH)};
    struct span span = {field_of(vm, string, BYTES), field_of(vm, string, LENGTH)};
    if (flags & layout->shared_flag)
        span.shared = field_of(vm, string, SHARED);
    else if (!(flags & IS_STATIC))
        span.owned_size = field_of(vm, string, CAPACITY) + terminator_size(flags);
    return span;
}

struct span array_span(struct vm *vm, const struct object *array)
{
    enum { IS_EMBEDDED = 0x2000, LENGTH = 16, CAPACITY = 24, SHARED = 24, ELEMENTS = 32 };
    const struct value_layout *layout = &vm->layout->value;
    if (array->flags & IS_EMBEDDED)
        return (struct span){array->at + OBJECT_BODY,
                             bits_in(array->flags, layout->array_length_mask)};
    struct span span = {field_of(vm, array, ELEMENTS), field_of(vm, array, LENGTH)};
    if (array->flags & layout->shared_flag)
        span.shared = field_of(vm, array, SHARED);
    else /* a shared root has a reference count in place of its capacity */
        span.owned_size =
            WORD * field_of(vm, array, array->flags & layout->shared_root_flag ? LENGTH : CAPACITY);
    return span;
}

struct span struct_span(struct vm *vm, const struct object *object)
{
    enum { LENGTH = 16, ELEMENTS = 24 };
    uint64_t count = bits_in(object->flags, vm->layout->value.struct_length_mask);
    if (count)
        return (struct span){object->at + OBJECT_BODY, count};
    count = field_of(vm, object, LENGTH);
    return (struct span){field_of(vm, object, ELEMENTS), count, count * WORD};
}

/* The span counts bytes, not digits. */
struct span bignum_span(struct vm *vm, const struct object *bignum)
{
    enum { IS_EMBEDDED = 0x4000, LENGTH_MASK = 0x38000, LENGTH = 16, DIGITS = 24, DIGIT = 4 };
    if (bignum->flags & IS_EMBEDDED)
        return (struct span){bignum->at + OBJECT_BODY, bits_in(bignum->flags, LENGTH_MASK) * DIGIT};
    uint64_t size = field_of(vm, bignum, LENGTH) * DIGIT;
    return (struct span){field_of(vm, bignum, DIGITS), size, size};
}

void span_each(struct vm *vm, const struct object *object, struct span span, visitor *visit,
               void *context)
{
    uint64_t offset = span.at - object->at;
    if (offset >= object->size || span.count > (object->size - offset) / WORD) {
        vm_each_word(vm, span.at, span.count, visit, context);
        return;
    }
    for (uint64_t i = 0; i < span.count; i++)
        visit(context, i, object->words[offset / WORD + i]);
}

uint64_t array_element(struct vm *vm, uint64_t array, uint64_t index)
{
    struct object object = object_at(vm, array);
    struct span span = type_of(&object) == T_ARRAY ? array_span(vm, &object) : (struct span){0};
    return index < span.count ? vm_word(vm, span.at + index * WORD) : 0;
}

uint64_t string_read(struct vm *vm, const struct object *string, size_t limit, GString *text)
{
    struct span span = string_span(vm, string);
    g_string_set_size(text, MIN(span.count, limit));
    vm_read(vm, span.at, text->str, text->len);
    return span.count;
}

const char *string_text(struct vm *vm, uint64_t value)
{
    struct object string = object_at(vm, value);
    if (type_of(&string) != T_STRING)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    string_read(vm, &string, MAX_TEXT_SIZE, text);
    return intern_text(text->str);
}

/* A small hash is an array of pairs (ar_table). The key of a deleted pair is Qundef. */
static uint64_t small_hash_each(struct vm *vm, const struct object *hash, visitor *visit,
                                void *context)
{
    enum { BOUND_MASK = 0xf00000, MAX_PAIRS = 8, OUTSIDE_PAIRS = 16, EMBEDDED_PAIRS = 32 };
    const struct value_layout *layout = &vm->layout->value;
    address at =
        layout->hash_is_embedded ? hash->at + EMBEDDED_PAIRS : field_of(vm, hash, OUTSIDE_PAIRS);
    uint64_t pairs[MAX_PAIRS][2];
    size_t count = at && visit ? MIN(bits_in(hash->flags, BOUND_MASK), MAX_PAIRS) : 0;
    vm_read(vm, at, pairs, count * sizeof *pairs);
    for (size_t i = 0; i < count; i++) {
        if (pairs[i][0] != layout->undefined)
            visit(context, pairs[i][0], pairs[i][1]);
    }
    return at && !layout->hash_is_embedded ? sizeof pairs : 0;
}

static address large_table_of(struct vm *vm, const struct object *hash)
{
    enum { EMBEDDED_TABLE = 24 };
    return vm->layout->value.hash_is_embedded ? hash->at + EMBEDDED_TABLE
                                              : field_of(vm, hash, HASH_OUTSIDE_TABLE);
}

uint64_t hash_each(struct vm *vm, const struct object *hash, visitor *visit, void *context)
{
    if (!(hash->flags & HASH_IS_LARGE))
        return small_hash_each(vm, hash, visit, context);
    bool is_embedded = vm->layout->value.hash_is_embedded;
    address at = large_table_of(vm, hash);
    if (visit)
        st_table_each(vm, at, visit, context);
    struct st_table table;
    if (!st_table_peek(vm, at, &table))
        return 0;
    return st_table_size(&table) + (is_embedded ? 0 : sizeof table);
}

void hash_buffers(struct vm *vm, const struct object *hash, address buffers[MAX_BUFFERS])
{
    struct st_table table;
    if (!vm->layout->value.hash_is_embedded)
        buffers[0] = field_of(vm, hash, HASH_OUTSIDE_TABLE);
    if (hash->flags & HASH_IS_LARGE && st_table_peek(vm, large_table_of(vm, hash), &table)) {
        buffers[1] = table.entries;
        buffers[2] = table.bins;
    }
}

uint64_t hash_default(struct vm *vm, const struct object *hash)
{
    return field_of(vm, hash, vm->layout->value.hash_is_embedded ? 16 : 24);
}

struct wrapped data_unwrap(struct vm *vm, const struct object *data)
{
    enum { MARKER = 16, TYPE = 16, TYPED_MARK = 24, IS_EMBEDDED = 2, TYPE_MARKER = 8 };
    enum { FLAG_IS_TYPED = 0x40, TAGGED_TYPE = 24, TAG_IS_EMBEDDED = 1 };
    struct wrapped wrapped = {0};
    if (vm->layout->value.data_is_flagged) {
        uint64_t type = data->flags & FLAG_IS_TYPED ? field_of(vm, data, TAGGED_TYPE) : 0;
        wrapped.type = type & ~(uint64_t)TAG_IS_EMBEDDED;
        wrapped.is_embedded = type & TAG_IS_EMBEDDED;
    } else {
        uint64_t mark = field_of(vm, data, TYPED_MARK);
        wrapped.type = (mark & ~(uint64_t)IS_EMBEDDED) == 1 ? field_of(vm, data, TYPE) : 0;
        wrapped.is_embedded = wrapped.type && mark & IS_EMBEDDED;
    }
    wrapped.mark_function =
        wrapped.type ? vm_word(vm, wrapped.type + TYPE_MARKER) : field_of(vm, data, MARKER);
    wrapped.is_freed = wrapped.type ? vm_word(vm, wrapped.type + TYPE_MARKER + WORD)
                                    : field_of(vm, data, MARKER + WORD);
    wrapped.at = wrapped.is_embedded ? data->at + DATA_POINTER : field_of(vm, data, DATA_POINTER);
    return wrapped;
}

const char *data_type_name(struct vm *vm, address type)
{
    g_autofree char *name = NULL;
    error_ignore(target_read_string(vm->target, vm_peek_word(vm, type), MAX_TEXT_SIZE, &name));
    return intern_text(name ?: "data");
}
