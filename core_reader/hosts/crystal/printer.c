/* Prints Crystal's values as `inspect` does. Only strings can be printed without DWARF's types. */
#include "core_reader/base/word.h"
#include "core_reader/hosts/crystal/crystal.h"
#include "core_reader/model/heap_builder.h"

#include <dwarf.h>
#include <float.h>
#include <inttypes.h>

/* NOLINTBEGIN(misc-no-recursion): the depth and the nesting are limited */
enum { MAX_NESTING = 256, MAX_DELETED_ENTRIES = 1 << 20, MAX_SYMBOL_SIZE = 256 };

struct printer {
    const struct classes *classes;
    struct target *target;
    struct printed_value *value;
    GString *out;
    GHashTable *open; /* the addresses of the objects that are being printed */
    size_t nesting;
};

static void print_value(struct printer *printer, Dwarf_Die *type, address at, size_t depth);

static bool print_string(struct printer *printer, address at, uint64_t slot)
{
    struct range text;
    if (!crystal_string_text(printer->target, at, slot, &text))
        return false;
    size_t size = MIN(text.end - text.start, printer->value->length * BYTES_PER_ELEMENT);
    g_autofree char *bytes = g_malloc(size + 1);
    if (!succeeded(target_read(printer->target, text.start, bytes, size)))
        return false;
    append_quoted(printer->out, bytes, size, text.end - text.start);
    return true;
}

static void print_fields(struct printer *printer, Dwarf_Die *layout, address at, size_t depth,
                         const char *separator)
{
    for (struct field field = {0}; layout_next_field(layout, &field); separator = ", ") {
        g_string_append(printer->out, separator);
        if (*field.name != '[') /* a tuple's are named by their indices */
            g_string_append_printf(printer->out, "@%s=", field.name);
        print_value(printer, &field.type, at + field.offset, depth);
    }
}

/* An instance variable of 32 bits; 0 if there is none. */
static uint32_t count_in(struct printer *printer, Dwarf_Die *layout, address at, const char *name)
{
    struct field field;
    uint32_t count = 0;
    if (layout_find_field(layout, name, &field))
        target_peek(printer->target, at + field.offset, &count, sizeof count);
    return count;
}

/* Returns false for an entry that has been deleted. */
static bool print_entry(struct printer *printer, Dwarf_Die *entry, address at, size_t depth,
                        const char *separator)
{
    struct field field;
    if (!count_in(printer, entry, at, "hash") || !layout_find_field(entry, "key", &field))
        return false;
    g_string_append(printer->out, separator);
    print_value(printer, &field.type, at + field.offset, depth);
    g_string_append(printer->out, " => ");
    if (layout_find_field(entry, "value", &field))
        print_value(printer, &field.type, at + field.offset, depth);
    else
        g_string_append(printer->out, "nil");
    return true;
}

static bool print_container(struct printer *printer, const char *class, Dwarf_Die *layout,
                            address at, size_t depth)
{
    bool is_hash = g_str_has_prefix(class, "Hash(");
    bool is_deque = g_str_has_prefix(class, "Deque(");
    struct field buffer;
    Dwarf_Die element;
    if (!(is_hash || is_deque || g_str_has_prefix(class, "Array(")) ||
        !layout_find_field(layout, is_hash ? "entries" : "buffer", &buffer) ||
        !layout_inner_type(&buffer.type, &element) || !layout_size(&element))
        return false;
    address start = target_peek_word(printer->target, at + buffer.offset);
    uint64_t count = count_in(printer, layout, at, "size");
    uint64_t slots = count + count_in(printer, layout, at, "deleted_count");
    uint64_t shown = 0;
    uint64_t head = is_deque ? count_in(printer, layout, at, "start") : 0; /* of its ring buffer */
    uint64_t capacity = is_deque ? MAX(count_in(printer, layout, at, "capacity"), 1) : UINT64_MAX;
    g_string_append(printer->out, is_hash ? "{" : is_deque ? "Deque{" : "[");
    for (uint64_t first = count_in(printer, layout, at, "first"), i = first;
         i < slots && i - first - shown < MAX_DELETED_ENTRIES &&
         shown < MIN(count, printer->value->length) && printer->value->budget > 0;
         i++) {
        address place = start + (head + i) % capacity * layout_size(&element);
        if (is_hash) {
            shown += print_entry(printer, &element, place, depth, shown ? ", " : "");
            continue;
        }
        g_string_append(printer->out, shown++ ? ", " : "");
        print_value(printer, &element, place, depth);
    }
    if (shown < count)
        g_string_append_printf(printer->out, "%s... (%" PRIu64 " more)", shown ? ", " : "",
                               count - shown);
    g_string_append_c(printer->out, is_hash || is_deque ? '}' : ']');
    return true;
}

static bool print_object(struct printer *printer, object_id object, size_t depth)
{
    const struct heap *heap = printer->classes->heap.heap;
    const struct crystal_class *class = crystal_class_of(printer->classes, object);
    address at = heap_address_of(heap, object);
    if (g_str_equal(heap_type_of(heap, object), "String"))
        return print_string(printer, at, heap_size_of(heap, object));
    if (!class || !class->layout.addr || depth == 0 ||
        !g_hash_table_add(printer->open, GSIZE_TO_POINTER(at)))
        return false;
    Dwarf_Die layout = class->layout;
    if (!print_container(printer, class->name, &layout, at, depth - 1)) {
        g_string_append_printf(printer->out, "#<%s:%#" PRIx64, class->name, at);
        print_fields(printer, &layout, at, depth - 1, " ");
        g_string_append_c(printer->out, '>');
    }
    g_hash_table_remove(printer->open, GSIZE_TO_POINTER(at));
    return true;
}

static void print_reference(struct printer *printer, address at, size_t depth)
{
    const struct heap *heap = printer->classes->heap.heap;
    object_id object = heap_find(heap, at);
    if (!at)
        g_string_append(printer->out, "nil");
    else if (object != NO_OBJECT && !print_object(printer, object, depth))
        g_string_append_printf(printer->out, "#<%s:%#" PRIx64 " ...>", heap_type_of(heap, object),
                               at);
    else if (object == NO_OBJECT && !print_string(printer, at, 0))
        g_string_append_printf(printer->out, "%#" PRIx64, at);
}

static bool is_tag_of_reference(struct printer *printer, uint32_t tag, address word)
{
    uint32_t id = 0;
    return target_peek(printer->target, word, &id, sizeof id) && id == tag;
}

/* How many types a name such as "(Int32 | String | Nil)" lists, without Nil, which comes last. */
static size_t count_alternatives(const char *name)
{
    size_t count = !g_str_has_suffix(name, " | Nil)");
    for (int nesting = 0; *name; name++) {
        nesting += (*name == '(') - (*name == ')');
        count += nesting == 1 && *name == '|';
    }
    return count;
}

/* The type ids of values are unknown, so a value is printed only if the union has no other. The
 * union's name must confirm that, since DWARF leaves out some members, such as `Order.class`. */
static void print_union(struct printer *printer, const char *name, struct field *payload,
                        address at, size_t depth)
{
    uint32_t tag = (uint32_t)target_peek_word(printer->target, at);
    address word = target_peek_word(printer->target, at + payload->offset);
    size_t values = 0;
    size_t references = 0;
    Dwarf_Die only = {0};
    for (struct field member = {0}; layout_next_field(&payload->type, &member);) {
        bool is_reference = layout_is_reference(&member.type);
        references += is_reference;
        values += !is_reference;
        only = is_reference ? only : member.type;
    }
    if (tag == 0)
        g_string_append(printer->out, "nil");
    else if (references && is_tag_of_reference(printer, tag, word))
        print_reference(printer, word, depth);
    else if (values == 1 && count_alternatives(name) == references + 1)
        print_value(printer, &only, at + payload->offset, depth);
    else
        g_string_append_c(printer->out, '?');
}

static void print_struct(struct printer *printer, Dwarf_Die *type, address at, size_t depth)
{
    const char *name = dwarf_diename(type) ?: "";
    bool is_tuple = g_str_has_prefix(name, "Tuple(");
    struct field payload;
    if (*name == '(' && layout_find_field(type, "union", &payload)) {
        print_union(printer, name, &payload, at, depth);
        return;
    }
    g_string_append_printf(printer->out, "%s%c", is_tuple ? "" : name, is_tuple ? '{' : '(');
    print_fields(printer, type, at, depth, "");
    g_string_append_c(printer->out, is_tuple ? '}' : ')');
}

static bool print_enumerator(struct printer *printer, Dwarf_Die *type, uint64_t bits)
{
    Dwarf_Die each;
    for (int end = dwarf_child(type, &each); end == 0; end = dwarf_siblingof(&each, &each)) {
        Dwarf_Word number = 0;
        if (!dwarf_formudata(dwarf_attr(&each, DW_AT_const_value, &(Dwarf_Attribute){0}),
                             &number) &&
            number == bits && dwarf_diename(&each))
            return g_string_append(printer->out, dwarf_diename(&each));
    }
    return false;
}

/* A symbol is an index of a table of string literals. */
static void print_symbol(struct printer *printer, uint64_t index)
{
    struct symbol table;
    g_autofree char *name =
        target_symbol(printer->target, ":symbol_table", &table)
            ? crystal_table_text(printer->target, &table, index, MAX_SYMBOL_SIZE)
            : NULL;
    if (name)
        g_string_append_printf(printer->out, ":%s", name);
    else
        g_string_append_c(printer->out, '?');
}

/* The double with the fewest digits that stands for a Float32: 0.1, and not 0.10000000149. */
static double shortest_double(float single)
{
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *format = g_strdup_printf("%%.%dg", digits);
        double number = g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, single), NULL);
        if ((float)number == single)
            return number;
    }
    return single;
}

static void print_number(struct printer *printer, Dwarf_Die *type, uint64_t bits)
{
    Dwarf_Die base = *type;
    if (layout_inner_type(type, &base) && print_enumerator(printer, type, bits))
        return;
    Dwarf_Word encoding = 0;
    dwarf_formudata(dwarf_attr(&base, DW_AT_encoding, &(Dwarf_Attribute){0}), &encoding);
    int unused = (int)(8 * (WORD - layout_size(type)));
    float single;
    memcpy(&single, &bits, sizeof single);
    if (g_strcmp0(dwarf_diename(type), "Symbol") == 0)
        print_symbol(printer, bits);
    else if (encoding == DW_ATE_boolean)
        g_string_append(printer->out, bits & 1 ? "true" : "false");
    else if (encoding == DW_ATE_float)
        append_float(printer->out, unused ? shortest_double(single) : as_double(bits), ".0");
    else if (encoding == DW_ATE_UTF && g_unichar_isprint((gunichar)bits))
        g_string_append_c(
            g_string_append_unichar(g_string_append_c(printer->out, '\''), (gunichar)bits), '\'');
    else if (encoding == DW_ATE_signed)
        g_string_append_printf(printer->out, "%" PRId64, (int64_t)(bits << unused) >> unused);
    else
        g_string_append_printf(printer->out, "%" PRIu64, bits);
}

static void print_value(struct printer *printer, Dwarf_Die *type, address at, size_t depth)
{
    int tag = dwarf_tag(type);
    uint64_t size = layout_size(type);
    uint64_t bits = 0;
    bool is_word = size && size <= WORD && target_peek(printer->target, at, &bits, size);
    bool has_room = ++printer->nesting < MAX_NESTING && printer->value->budget > 0;
    printer->value->budget -= has_room;
    if (!has_room)
        g_string_append(printer->out, "...");
    else if (tag == DW_TAG_structure_type)
        print_struct(printer, type, at, depth);
    else if (is_word && layout_is_reference(type))
        print_reference(printer, bits, depth);
    else if (is_word && tag == DW_TAG_pointer_type)
        g_string_append_printf(printer->out, "%s@0x%" PRIx64, dwarf_diename(type) ?: "", bits);
    else if (is_word && (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type))
        print_number(printer, type, bits);
    else
        g_string_append_c(printer->out, '?');
    printer->nesting--;
}
/* NOLINTEND(misc-no-recursion) */

bool crystal_print(void *classes, object_id object, size_t depth, struct printed_value *value)
{
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    struct printer printer = {classes, ((struct classes *)classes)->heap.target, value, value->text,
                              open};
    return print_object(&printer, object, depth);
}
