#include "core_reader/ocaml/marshal.h"

#include "core_reader/model/frame.h"

/* Codes from caml/intext.h. The codes for the other sizes of integers and offsets lie between. */
enum { INT8 = 0x00, INT64 = 0x03, SHARED8 = 0x04, SHARED32 = 0x06, BLOCK32 = 0x08 };
enum { STRING8 = 0x09, STRING32 = 0x0a, DOUBLE_BIG = 0x0b, DOUBLE_LITTLE = 0x0c };
enum { SMALL_STRING = 0x20, SMALL_INT = 0x40, SMALL_BLOCK = 0x80 };
enum { HEADER_REST = 12, ZERO = 1, ROOT_FIELD = 0 };
static const uint64_t small_magic = 0x8495a6be;

struct object {
    const uint8_t *bytes; /* NULL for a block */
    uint32_t first_field;
    uint32_t size;
};

/* Fields that are still to be read. */
struct pending {
    uint32_t next, end;
};

struct reader {
    struct cursor cursor;
    struct marshal *marshal;
    GArray *stack;
    size_t max_fields; /* each field takes at least one byte of input */
};

bool cursor_take(struct cursor *cursor, size_t size, uint64_t *number)
{
    if (size > (size_t)(cursor->end - cursor->at))
        return false;
    for (*number = 0; size > 0; size--)
        *number = *number << 8 | *cursor->at++;
    return true;
}

static marshalled add_object(struct reader *reader, struct object object)
{
    g_array_append_val(reader->marshal->objects, object);
    return 2 * (marshalled)(reader->marshal->objects->len - 1);
}

static bool take_bytes(struct reader *reader, uint64_t size, marshalled *value)
{
    if (size > (size_t)(reader->cursor.end - reader->cursor.at))
        return false;
    *value =
        add_object(reader, (struct object){.bytes = reader->cursor.at, .size = (uint32_t)size});
    reader->cursor.at += size;
    return true;
}

static bool take_block(struct reader *reader, uint64_t size, marshalled *value)
{
    GArray *fields = reader->marshal->fields;
    *value = ZERO;
    /* An empty block is not counted among the objects that can be shared. */
    if (size == 0 || fields->len + size > reader->max_fields)
        return size == 0;
    struct pending pending = {fields->len, fields->len + (uint32_t)size};
    g_array_append_val(reader->stack, pending);
    g_array_set_size(fields, pending.end);
    *value =
        add_object(reader, (struct object){.first_field = pending.next, .size = (uint32_t)size});
    return true;
}

static bool take_integer(struct reader *reader, size_t size, marshalled *value)
{
    uint64_t bits;
    if (!cursor_take(&reader->cursor, size, &bits))
        return false;
    unsigned unused = 64 - 8 * (unsigned)size;
    *value = (marshalled)((uint64_t)((int64_t)(bits << unused) >> unused) << 1 | 1);
    return true;
}

static bool take_shared(struct reader *reader, size_t size, marshalled *value)
{
    uint64_t back;
    if (!cursor_take(&reader->cursor, size, &back) || back == 0 ||
        back > reader->marshal->objects->len)
        return false;
    *value = 2 * (marshalled)(reader->marshal->objects->len - back);
    return true;
}

static bool take_value(struct reader *reader, marshalled *value)
{
    uint64_t code;
    uint64_t number;
    if (!cursor_take(&reader->cursor, 1, &code))
        return false;
    if (code >= SMALL_BLOCK)
        return take_block(reader, (code >> 4) & 7, value);
    if (code >= SMALL_INT) {
        *value = (marshalled)(code - SMALL_INT) * 2 + 1;
        return true;
    }
    if (code >= SMALL_STRING)
        return take_bytes(reader, code - SMALL_STRING, value);
    if (code <= INT64)
        return take_integer(reader, (size_t)1 << (code - INT8), value);
    if (code <= SHARED32)
        return take_shared(reader, (size_t)1 << (code - SHARED8), value);
    if (code == BLOCK32)
        return cursor_take(&reader->cursor, 4, &number) && take_block(reader, number >> 10, value);
    if (code == STRING8 || code == STRING32)
        return cursor_take(&reader->cursor, code == STRING8 ? 1 : 4, &number) &&
               take_bytes(reader, number, value);
    return (code == DOUBLE_BIG || code == DOUBLE_LITTLE) &&
           take_bytes(reader, sizeof(double), value);
}

static bool take_all(struct reader *reader)
{
    GArray *stack = reader->stack;
    g_array_set_size(reader->marshal->fields, ROOT_FIELD + 1);
    g_array_append_vals(stack, &(struct pending){ROOT_FIELD, ROOT_FIELD + 1}, 1);
    while (stack->len) {
        struct pending *innermost = &g_array_index(stack, struct pending, stack->len - 1);
        uint32_t field = innermost->next++;
        if (innermost->next == innermost->end)
            g_array_set_size(stack, stack->len - 1);
        marshalled value;
        if (!take_value(reader, &value))
            return false;
        g_array_index(reader->marshal->fields, marshalled, field) = value;
    }
    reader->marshal->root = g_array_index(reader->marshal->fields, marshalled, ROOT_FIELD);
    return true;
}

bool marshal_skip(struct cursor *cursor, struct cursor *body)
{
    uint64_t magic_and_size;
    if (!cursor_take(cursor, 8, &magic_and_size))
        return false;
    uint64_t size = (uint32_t)magic_and_size;
    if (HEADER_REST + size > (size_t)(cursor->end - cursor->at))
        return false;
    cursor->at += HEADER_REST + size;
    *body = (struct cursor){cursor->at - size, cursor->at};
    return true;
}

struct error *marshal_read(struct cursor *cursor, struct marshal **marshal)
{
    uint64_t magic;
    struct cursor body;
    if (!cursor_take(&(struct cursor){cursor->at, cursor->end}, 4, &magic) ||
        magic != small_magic || !marshal_skip(cursor, &body))
        return error_new("a marshalled value has no valid header.");

    CLEANUP(marshal) struct marshal *read = g_new0(struct marshal, 1);
    read->objects = g_array_new(false, false, sizeof(struct object));
    read->fields = g_array_new(false, false, sizeof(marshalled));
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(struct pending));
    struct reader reader = {body, read, stack, (size_t)(body.end - body.at)};
    if (!take_all(&reader))
        return error_new("a marshalled value is damaged, or of a kind that gcwhy does not read.");
    *marshal = g_steal_pointer(&read);
    return NULL;
}

void marshal_destroy(struct marshal *marshal)
{
    g_array_unref(marshal->objects);
    g_array_unref(marshal->fields);
    g_free(marshal);
}

static const struct object *object_of(const struct marshal *marshal, marshalled value)
{
    return marshal_is_integer(value) ? NULL
                                     : &g_array_index(marshal->objects, struct object, value / 2);
}

marshalled marshal_field(const struct marshal *marshal, marshalled block, size_t index)
{
    const struct object *object = object_of(marshal, block);
    if (!object || object->bytes || index >= object->size)
        return ZERO;
    return g_array_index(marshal->fields, marshalled, object->first_field + index);
}

struct cursor marshal_bytes(const struct marshal *marshal, marshalled value)
{
    const struct object *object = object_of(marshal, value);
    return object && object->bytes ? (struct cursor){object->bytes, object->bytes + object->size}
                                   : (struct cursor){0};
}

const char *marshal_string(const struct marshal *marshal, marshalled value)
{
    const struct object *object = object_of(marshal, value);
    if (!object || !object->bytes)
        return "";
    g_autofree char *text = g_strndup((const char *)object->bytes, object->size);
    return intern_bytes(text);
}
